# Checks a GPU's kernels and library routes against the CPU.
cc_library(
    name = "verify",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//core:users"],
    deps = ["//core/ops"],
)
