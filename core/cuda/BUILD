load(":embed.bzl", "embed")

cc_library(
    name = "cuda",
    srcs = [
        "backend.cc",
        "backend.h",
        "blas.cc",
        "blas.h",
        "cuda_device.cc",
        "cuda_stream.cc",
        "cuda_stream.h",
        "fourier.cc",
        "fourier.h",
        "gpu.cc",
        "gpu.h",
        "graph_cache.cc",
        "graph_cache.h",
        "kernel_cache.cc",
        "kernel_cache.h",
        "solver.cc",
        "solver.h",
        "staging.cc",
        "staging.h",
    ],
    hdrs = ["cuda_device.h"],
    visibility = ["//core:users"],
    deps = [
        ":compiler",
        ":plan",
        "//core/device",
        "//core/device:work_queue",
    ],
)

cc_library(
    name = "compiler",
    srcs = [
        "compiler.cc",
        "libraries.cc",
    ],
    hdrs = [
        "compiler.h",
        "libraries.h",
    ],
    linkopts = ["-ldl"],
    deps = [
        ":disk_cache",
        ":kernel_text",
        "//core/types",
        "@conda_cuda//:headers",
    ],
)

cc_library(
    name = "disk_cache",
    srcs = ["disk_cache.cc"],
    hdrs = ["disk_cache.h"],
    deps = ["@conda//:abseil"],
)

cc_library(
    name = "plan",
    srcs = [
        "grid.h",
        "plan.cc",
        "plan_rows.cc",
        "source.cc",
    ],
    hdrs = [
        "plan.h",
        "source.h",
    ],
    deps = [
        ":kernel_text",
        "//core/device",
    ],
)

embed(
    name = "embed_kernels",
    srcs = glob(["kernels/*.cuh"]) + ["//core/types:%s_math.h" % name for name in ("bessel", "complex", "sampling", "scalar", "special")],
    out = "kernel_text.h",
)

cc_library(
    name = "kernel_text",
    hdrs = ["kernel_text.h"],
)

cc_test(
    name = "disk_cache_test",
    size = "small",
    srcs = ["disk_cache_test.cc"],
    deps = [
        ":disk_cache",
        "@conda_test//:gtest",
    ],
)

cc_test(
    name = "nvrtc_test",
    size = "large",
    srcs = ["nvrtc_test.cc"],
    deps = [
        ":compiler",
        ":plan",
        "@conda_test//:gtest",
    ],
)
