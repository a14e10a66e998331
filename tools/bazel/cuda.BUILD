"""CUDA's headers."""

load(":prefix.bzl", "PREFIX")

cc_library(
    name = "headers",
    hdrs = glob([
        "include/*.h",
        "include/*.hpp",
        "include/crt/*",
        "include/nv/**",
    ]),
    includes = ["include"],
    # Where NVRTC and cuBLAS are looked for after LD_LIBRARY_PATH.
    linkopts = ["-Wl,--enable-new-dtags,-rpath," + PREFIX + "/lib"],
    visibility = [
        "@//core/cuda:__pkg__",
        "@//tests/emulator:__pkg__",
        "@cudnn//:__pkg__",
        "@nccl//:__pkg__",
    ],
)
