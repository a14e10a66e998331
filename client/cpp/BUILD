cc_library(
    name = "tensord",
    srcs = [
        "call.cc",
        "call.h",
        "connection.cc",
        "connection.h",
        "program.cc",
        "session.cc",
        "tensor.cc",
    ],
    hdrs = glob(["tensord/*.h"]),
    strip_include_prefix = ".",
    visibility = ["//visibility:public"],
    deps = [
        "//proto:service",
        "@conda//:abseil",
    ],
)

cc_test(
    name = "client_test",
    size = "small",
    srcs = ["client_test.cc"],
    data = ["//server:tensord"],
    deps = [
        ":tensord",
        "@conda_test//:gtest",
    ],
)
