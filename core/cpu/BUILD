cc_library(
    name = "cpu",
    srcs = [
        "cpu_device.cc",
        "prepared_steps.cc",
        "prepared_steps.h",
        "wave.cc",
        "wave.h",
    ],
    hdrs = ["cpu_device.h"],
    visibility = ["//core:users"],
    deps = [
        ":backlog",
        ":blas",
        ":host_memory",
        ":kernels",
        ":machine",
        ":plan",
        "//core/device",
        "//core/device:work_queue",
    ],
)

cc_library(
    name = "backlog",
    srcs = ["backlog.cc"],
    hdrs = ["backlog.h"],
    deps = [
        ":plan",
        "//core/device",
    ],
)

cc_library(
    name = "plan",
    hdrs = ["plan.h"],
    deps = [
        ":thread_pool",
        "//core/device",
    ],
)

cc_library(
    name = "host_memory",
    srcs = [
        "heap.cc",
        "host_memory.cc",
    ],
    hdrs = [
        "ballast.h",
        "heap.h",
        "host_memory.h",
    ],
    deps = [
        "//core/device",
        "@conda//:tcmalloc",
    ],
)

cc_library(
    name = "kernels",
    srcs = [
        "attention.cc",
        "convolution.cc",
        "cross_entropy.cc",
        "evaluator.cc",
        "float_rows.h",
        "fourier.cc",
        "indexing.cc",
        "map.cc",
        "matmul.cc",
        "matrix.cc",
        "matrix_view.h",
        "narrow_product.cc",
        "norm.cc",
        "onednn.cc",
        "onednn_product.cc",
        "patch.cc",
        "product_tiles.cc",
        "scan.cc",
        "softmax.cc",
        "sort.cc",
        "tiling.cc",
        "vector_products.cc",
    ],
    hdrs = [
        "evaluator.h",
        "kernels.h",
        "map.h",
        "onednn.h",
        "onednn_product.h",
        "patch.h",
        "product_tiles.h",
        "tiling.h",
        "vector_products.h",
    ],
    copts = ["-O3"],
    deps = [
        ":blas",
        ":host_memory",
        ":loops",
        ":machine",
        ":plan",
        ":thread_pool",
        "//core/device",
        "@conda//:onednn",
    ],
)

cc_library(
    name = "blas",
    srcs = [
        "blas.cc",
        "lapack.cc",
    ],
    hdrs = [
        "blas.h",
        "lapack.h",
    ],
    visibility = ["//tests/emulator:__pkg__"],
    deps = [
        "//core/types",
        "@conda//:openblas",
    ],
)

cc_library(
    name = "loops",
    srcs = [
        "chain_loops.cc",
        "elementwise_loops.cc",
        "layer_loops.cc",
        "product_loops.cc",
        "quantized_loops.cc",
        "row_loops.cc",
        "scalar_loops.cc",
        "vector_loops.cc",
        "widening_loops.cc",
    ],
    hdrs = [
        "combine.h",
        "layer_loops.h",
        "loops.h",
        "product_loops.h",
        "stored_matrix.h",
    ],
    copts = [
        "-O3",
        "-fno-jump-tables",  # A chain's branches are predicted far better than one jump is.
        "-fno-trapping-math",
    ],
    defines = ["'HWY_DISABLED_TARGETS=(~(HWY_SSE2|HWY_AVX2|HWY_AVX3))'"],
    # Highway includes each source again for each target.
    textual_hdrs = [
        "chain_loops.cc",
        "elementwise_loops.cc",
        "layer_loops.cc",
        "product_loops.cc",
        "quantized_loops.cc",
        "widening_loops.cc",
        "row_loops.cc",
        "vector_loops.cc",
        "vector_math-inl.h",
        "widening-inl.h",
    ],
    deps = [
        "//core/device",
        "@conda//:highway",
    ],
)

cc_library(
    name = "machine",
    srcs = ["machine.cc"],
    hdrs = ["machine.h"],
    visibility = ["//core:users"],
    deps = ["@conda//:abseil"],
)

cc_library(
    name = "thread_pool",
    srcs = [
        "fair_share.cc",
        "thread_pool.cc",
    ],
    hdrs = [
        "fair_share.h",
        "thread_pool.h",
    ],
    deps = ["@conda//:abseil"],
)

cc_test(
    name = "backlog_test",
    size = "small",
    srcs = ["backlog_test.cc"],
    deps = [
        ":backlog",
        "@conda_test//:gtest",
    ],
)

cc_test(
    name = "loops_test",
    size = "small",
    srcs = ["loops_test.cc"],
    deps = [
        ":loops",
        "@conda_test//:gtest",
    ],
)

cc_test(
    name = "machine_test",
    size = "small",
    srcs = ["machine_test.cc"],
    deps = [
        ":machine",
        "@conda_test//:gtest",
    ],
)

cc_test(
    name = "map_test",
    size = "small",
    srcs = ["map_test.cc"],
    deps = [
        ":kernels",
        "@conda_test//:gtest",
    ],
)

cc_test(
    name = "onednn_product_test",
    size = "small",
    srcs = ["onednn_product_test.cc"],
    deps = [
        ":kernels",
        "@conda_test//:gtest",
    ],
)

cc_test(
    name = "thread_pool_test",
    size = "small",
    srcs = ["thread_pool_test.cc"],
    deps = [
        ":thread_pool",
        "@conda_test//:gtest",
    ],
)

cc_test(
    name = "vector_products_test",
    size = "small",
    srcs = ["vector_products_test.cc"],
    deps = [
        ":kernels",
        "@conda_test//:gtest",
    ],
)

cc_test(
    name = "host_memory_test",
    size = "small",
    srcs = ["host_memory_test.cc"],
    deps = [
        ":host_memory",
        "@conda_test//:gtest",
    ],
)
