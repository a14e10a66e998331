package(default_visibility = ["//core:users"])

cc_library(
    name = "types",
    srcs = [
        "dtype.cc",
        "layout.cc",
    ],
    hdrs = [
        "dtype.h",
        "layout.h",
        "scalar.h",
    ],
    deps = ["//core/base:status"],
)

cc_library(
    name = "tensor",
    srcs = ["storage.cc"],
    hdrs = [
        "storage.h",
        "tensor.h",
    ],
    deps = [
        ":types",
        "//core/runtime:device",
    ],
)

cc_test(
    name = "types_test",
    size = "small",
    srcs = ["types_test.cc"],
    deps = [
        ":types",
        "@conda_test//:gtest",
    ],
)
