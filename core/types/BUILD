# Dtypes, layouts, scalars, and the math that both back ends compile.
package(default_visibility = ["//core:users"])

exports_files(glob(["*_math.h"]))

cc_library(
    name = "types",
    srcs = [
        "dtype.cc",
        "layout.cc",
    ],
    hdrs = [
        "bessel_math.h",
        "channels_last.h",
        "complex_math.h",
        "dtype.h",
        "element.h",
        "layout.h",
        "sampling_math.h",
        "scalar.h",
        "scalar_math.h",
        "special_math.h",
    ],
    deps = ["//core/base:status"],
)

cc_test(
    name = "types_test",
    size = "small",
    srcs = ["types_test.cc"],
    deps = [
        ":types",
        "@conda_test//:gtest",
    ],
)
