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
