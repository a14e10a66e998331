"""NVIDIA's C++ interface to cuDNN's graphs. It is all headers."""

cc_library(
    name = "cudnn_frontend",
    hdrs = glob(["include/**"]),
    defines = [
        "CUDNN_FRONTEND_SKIP_JSON_LIB",
        "NV_CUDNN_FRONTEND_DISABLE_LOGGING",
        "NV_CUDNN_FRONTEND_USE_DYNAMIC_LOADING",
    ],
    includes = ["include"],
    visibility = ["@//core/cuda:__pkg__"],
    deps = ["@cudnn//:headers"],
)
