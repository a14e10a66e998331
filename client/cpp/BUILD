cc_library(
    name = "tensord",
    srcs = [
        "bulk.cc",
        "bulk.h",
        "call.cc",
        "call.h",
        "channel.cc",
        "channel.h",
        "connection.cc",
        "connection.h",
        "group.cc",
        "pace.h",
        "program.cc",
        "release.cc",
        "release.h",
        "resident.cc",
        "session.cc",
        "tensor.cc",
    ],
    hdrs = glob(["tensord/*.h"]),
    strip_include_prefix = ".",
    visibility = ["//visibility:public"],
    deps = [
        "//proto:service",
        "@conda//:abseil",
        "@conda//:openssl",
    ],
    alwayslink = True,
)

cc_binary(
    name = "libtensord.so.0",
    linkopts = ["-Wl,-soname,libtensord.so.0"],
    linkshared = True,
    deps = [":tensord"],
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
