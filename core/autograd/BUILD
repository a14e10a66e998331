# The tape. The backward pass is made of ops, and so is in //core/ops.
package(default_visibility = ["//core:users"])

cc_library(
    name = "autograd",
    srcs = ["tape.cc"],
    hdrs = ["tape.h"],
    deps = ["//core/tensor"],
)
