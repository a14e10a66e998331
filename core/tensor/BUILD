# Storages, the tensors that view them, and the launches that read and write them.
package(default_visibility = ["//core:users"])

cc_library(
    name = "tensor",
    srcs = [
        "storage.cc",
        "storage_pool.cc",
    ],
    hdrs = [
        "launch.h",
        "outcome.h",
        "spill_space.h",
        "storage.h",
        "storage_pool.h",
        "tensor.h",
        "vmap_dims.h",
    ],
    deps = ["//core/device"],
)
