"""The libraries and programs that only tests use."""

load(":prefix.bzl", "PREFIX")

cc_library(
    name = "gtest",
    testonly = True,
    hdrs = glob([
        "include/gmock/**",
        "include/gtest/**",
    ]),
    includes = ["include"],
    linkopts = [
        "-L" + PREFIX + "/lib",
        "-Wl,-rpath," + PREFIX + "/lib",
        "-lgtest_main",
        "-lgmock",
        "-lgtest",
    ],
    visibility = ["//visibility:public"],
)

cc_library(
    name = "cuda_tools",
    testonly = True,
    defines = [
        "NVDISASM='\"%s/bin/nvdisasm\"'" % PREFIX,
        "CUDA_DRIVER='\"%s/cuda-compat/libcuda.so.1\"'" % PREFIX,
    ],
    visibility = ["@//core/cuda:__pkg__"],
)
