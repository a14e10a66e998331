cc_library(
    name = "routine",
    srcs = ["routine.cc"],
    hdrs = ["routine.h"],
    visibility = ["//core:users"],
    deps = ["//core/ops:table"],
)
