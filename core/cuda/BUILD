load(":embed.bzl", "embed")

cc_library(
    name = "cuda",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = ["cuda_device.h"],
    ),
    hdrs = ["cuda_device.h"],
    visibility = ["//core:users"],
    deps = [
        ":collective",
        ":tuned",
        ":vendor",
        "//core/device:work_queue",
    ],
)

cc_library(
    name = "collective",
    srcs = glob(["collective/*.cc"]),
    hdrs = glob(["collective/*.h"]),
    deps = [":driver"],
)

cc_library(
    name = "tuned",
    srcs = glob(
        ["tuned/*.cc"],
        exclude = ["tuned/*_test.cc"],
    ),
    hdrs = glob(["tuned/*.h"]),
    deps = [
        ":codegen",
        ":library",
    ],
)

cc_library(
    name = "vendor",
    srcs = glob(
        ["vendor/*.cc"],
        exclude = ["vendor/cudnn.cc"],
    ),
    hdrs = glob(["vendor/*.h"]),
    deps = [
        ":cudnn",
        ":driver",
    ],
)

cc_library(
    name = "cudnn",
    srcs = [
        "vendor/cudnn.cc",
        "vendor/pool.h",
    ],
    hdrs = ["vendor/cudnn.h"],
    copts = [
        # Nearly all of it is the front end's code, which runs once for each plan.
        "-O1",
        # Its includes with `..` would otherwise resolve to paths that Bazel does not know.
        "-fno-canonical-system-headers",
    ],
    implementation_deps = ["@cudnn_frontend"],
    deps = [
        ":driver",
        ":library",
    ],
)

cc_library(
    name = "library",
    hdrs = ["vendor/library.h"],
    visibility = ["//tests/emulator:__pkg__"],
    deps = [
        "//core/device",
        "@conda_cuda//:headers",
    ],
)

cc_library(
    name = "driver",
    srcs = glob(
        ["driver/*.cc"],
        exclude = ["driver/*_test.cc"],
    ),
    hdrs = glob(["driver/*.h"]),
    linkopts = ["-ldl"],
    deps = [
        ":codegen",
        "@conda_cuda//:headers",
        "@nccl//:headers",
    ],
)

cc_library(
    name = "codegen",
    srcs = glob(["codegen/*.cc"]),
    hdrs = glob(["codegen/*.h"]),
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
    srcs = ["driver/disk_cache_test.cc"],
    deps = [
        ":driver",
        "@conda_test//:gtest",
    ],
)

cc_test(
    name = "nvrtc_test",
    size = "large",
    srcs = ["tuned/nvrtc_test.cc"],
    deps = [
        ":driver",
        ":tuned",
        "@conda_test//:cuda_tools",
        "@conda_test//:gtest",
    ],
)

cc_test(
    name = "cudnn_test",
    size = "large",
    srcs = ["tuned/cudnn_test.cc"],
    deps = [
        ":cudnn",
        ":tuned",
        "@conda_test//:cuda_tools",
        "@conda_test//:gtest",
    ],
)
