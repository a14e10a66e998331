"""NCCL's header, which conda-forge keeps apart from CUDA's."""

cc_library(
    name = "headers",
    hdrs = ["include/nccl.h"],
    includes = ["include"],
    visibility = [
        "@//core/cuda:__pkg__",
        "@//tests/emulator:__pkg__",
    ],
    deps = ["@conda_cuda//:headers"],
)
