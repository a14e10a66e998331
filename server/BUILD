package_group(
    name = "users",
    packages = [
        "//server/...",
        "//tests/fuzz",
    ],
)

cc_binary(
    name = "tensord",
    srcs = [
        "flags.cc",
        "flags.h",
        "main.cc",
        "signals.cc",
        "signals.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//core/cpu",
        "//core/cuda",
        "//server/auth:first_secrets",
        "//server/base:address",
        "//server/base:log",
        "//server/rpc",
        "//server/rpc:metrics",
        "@conda//:abseil_main",
    ],
)
