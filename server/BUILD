package(default_visibility = ["//tests/fuzz:__pkg__"])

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
        ":address",
        ":daemon",
        ":first_secrets",
        ":log",
        ":metrics",
        ":server",
        "//core/cpu",
        "//core/cuda",
        "@conda//:abseil_main",
    ],
)

cc_library(
    name = "server",
    srcs = [
        "gate.cc",
        "gate.h",
        "server.cc",
        "service.cc",
        "service.h",
    ],
    hdrs = [
        "server.h",
        "version.h",
    ],
    deps = [
        ":daemon",
        "//proto:health_descriptor",
        "//proto:service",
        "@conda//:grpc_reflection",
    ],
)

cc_library(
    name = "metrics",
    srcs = ["metrics.cc"],
    hdrs = ["metrics.h"],
    deps = [
        ":daemon",
        "@conda//:prometheus",
    ],
)

cc_library(
    name = "daemon",
    srcs = [
        "daemon.cc",
        "inbox.cc",
        "inbox.h",
        "tenancy.cc",
    ],
    hdrs = [
        "daemon.h",
        "tenancy.h",
    ],
    deps = [
        ":log",
        ":secrets",
        ":session",
        ":tokens",
        "//core/runtime:work_queue",
    ],
)

cc_library(
    name = "session",
    srcs = [
        "session.cc",
        "session_residents.cc",
        "session_transfers.cc",
        "wire.cc",
    ],
    hdrs = [
        "counters.h",
        "limits.h",
        "session.h",
        "wire.h",
    ],
    deps = [
        ":handover",
        ":residents",
        ":upload_cache",
        "//core/graph:routine",
        "//core/ops:table",
        "//proto:messages",
    ],
)

cc_library(
    name = "residents",
    srcs = [
        "archive.cc",
        "index.cc",
        "resident.cc",
        "residents.cc",
    ],
    hdrs = [
        "archive.h",
        "index.h",
        "resident.h",
        "residents.h",
    ],
    deps = [
        ":file",
        ":log",
        ":secrets",
        "//core/runtime:device",
    ],
)

cc_library(
    name = "upload_cache",
    srcs = ["upload_cache.cc"],
    hdrs = ["upload_cache.h"],
    deps = [
        ":file",
        ":secrets",
    ],
)

cc_library(
    name = "tokens",
    srcs = ["tokens.cc"],
    hdrs = ["tokens.h"],
    deps = [
        ":file",
        ":secrets",
    ],
)

cc_library(
    name = "handover",
    srcs = [
        "handover.cc",
        "memory_file.cc",
    ],
    hdrs = [
        "handover.h",
        "memory_file.h",
    ],
    deps = [
        ":secrets",
        "//core/tensor",
    ],
)

cc_library(
    name = "first_secrets",
    srcs = ["first_secrets.cc"],
    hdrs = ["first_secrets.h"],
    deps = [
        ":file",
        ":secrets",
    ],
)

cc_library(
    name = "address",
    srcs = ["address.cc"],
    hdrs = ["address.h"],
    deps = ["//core/base:status"],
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
    name = "secrets",
    srcs = ["secrets.cc"],
    hdrs = ["secrets.h"],
    deps = [
        "//core/base:status",
        "@conda//:openssl",
    ],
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

cc_test(
    name = "daemon_test",
    size = "small",
    srcs = ["daemon_test.cc"],
    deps = [
        ":daemon",
        "//core/cpu",
        "@conda_test//:gtest",
    ],
)

cc_test(
    name = "upload_cache_test",
    size = "small",
    srcs = ["upload_cache_test.cc"],
    deps = [
        ":upload_cache",
        "@conda_test//:gtest",
    ],
)
