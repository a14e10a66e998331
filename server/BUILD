cc_binary(
    name = "tensord",
    srcs = ["main.cc"],
    visibility = ["//visibility:public"],
    deps = [
        ":address",
        ":daemon",
        ":service",
        "//core/cpu",
        "//core/cuda",
        "@conda//:abseil_main",
        "@conda//:spdlog",
    ],
)

cc_library(
    name = "address",
    srcs = ["address.cc"],
    hdrs = ["address.h"],
    deps = ["//core/base:status"],
)

cc_library(
    name = "daemon",
    srcs = ["daemon.cc"],
    hdrs = ["daemon.h"],
    deps = [":session"],
)

cc_library(
    name = "service",
    srcs = ["service.cc"],
    hdrs = ["service.h"],
    deps = [
        ":daemon",
        ":session",
        "//proto:health_descriptor",
        "//proto:service",
        "@conda//:grpc_reflection",
        "@conda//:spdlog",
    ],
)

cc_library(
    name = "session",
    srcs = [
        "session.cc",
        "wire.cc",
    ],
    hdrs = [
        "session.h",
        "wire.h",
    ],
    deps = [
        ":handover",
        "//core/graph:routine",
        "//core/ops:table",
        "//proto:messages",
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
    deps = ["//core/tensor"],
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
