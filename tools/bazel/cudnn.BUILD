"""cuDNN's headers, which conda-forge keeps apart from CUDA's."""

cc_library(
    name = "headers",
    hdrs = glob(["include/cudnn*.h"]),
    includes = ["include"],
    visibility = ["@cudnn_frontend//:__pkg__"],
    deps = ["@conda_cuda//:headers"],
)
