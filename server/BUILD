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
        "devices.cc",
        "devices.h",
        "flag_file.cc",
        "flag_file.h",
        "flags.cc",
        "flags.h",
        "main.cc",
        "signals.cc",
        "signals.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//core/cpu",
        "//core/cpu:machine",
        "//core/cuda",
        "//core/verify",
        "//server/auth:first_secrets",
        "//server/base:address",
        "//server/base:log",
        "//server/rpc",
        "//server/rpc:metrics",
        "@conda//:abseil_main",
    ],
)
