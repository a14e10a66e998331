# Storages, the tensors that view them, and the launches that read and write them.
package(default_visibility = ["//core:users"])

cc_library(
    name = "tensor",
    srcs = ["storage.cc"],
    hdrs = [
        "launch.h",
        "storage.h",
        "tensor.h",
        "vmap_dims.h",
    ],
    deps = ["//core/device"],
)
