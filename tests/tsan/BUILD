# .bazelrc links this into every binary of --config=tsan.
cc_library(
    name = "abseil_hooks",
    srcs = ["abseil_hooks.cc"],
    linkopts = [
        "-ldl",
        "-rdynamic",
        "-Wl,--push-state,--no-as-needed,-labsl_synchronization,--pop-state",
    ],
    tags = ["manual"],
    visibility = ["//visibility:public"],
    deps = ["@conda//:abseil"],
    alwayslink = True,
)
