# The programs that clients register.
package(default_visibility = ["//core:users"])

cc_library(
    name = "program",
    srcs = ["program.cc"],
    hdrs = ["program.h"],
    deps = ["//core/ops"],
)
