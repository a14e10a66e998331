cc_library(
    name = "status",
    srcs = ["status.cc"],
    hdrs = ["status.h"],
    visibility = ["//core:users"],
    deps = ["@conda//:abseil"],
)
