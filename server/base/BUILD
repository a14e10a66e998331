# What every part of the daemon may use.
package(default_visibility = ["//server:users"])

cc_library(
    name = "address",
    srcs = ["address.cc"],
    hdrs = ["address.h"],
    deps = ["//core/base:status"],
)

cc_library(
    name = "crypto",
    srcs = ["crypto.cc"],
    hdrs = ["crypto.h"],
    deps = [
        "//core/base:status",
        "@conda//:openssl",
    ],
)

cc_library(
    name = "file",
    srcs = ["file.cc"],
    hdrs = ["file.h"],
    deps = ["//core/base:status"],
)

cc_library(
    name = "log",
    srcs = ["log.cc"],
    hdrs = ["log.h"],
    deps = [
        "@conda//:abseil",
        "@conda//:abseil_log",
        "@conda//:spdlog",
    ],
)

cc_library(
    name = "settings",
    hdrs = [
        "counters.h",
        "limits.h",
        "version.h",
    ],
    deps = ["@conda//:abseil"],
)

cc_test(
    name = "address_test",
    size = "small",
    srcs = ["address_test.cc"],
    deps = [
        ":address",
        "@conda_test//:gtest",
    ],
)
