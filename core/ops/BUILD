# The op table, over a folder for each family of ops.
package(default_visibility = ["//core:users"])

# The families are one library, because their derivatives use each other.
cc_library(
    name = "ops",
    srcs = glob(
        ["**/*.cc"],
        exclude = ["**/*_test.cc"],
    ),
    hdrs = glob(
        ["**/*.h"],
        exclude = ["op_test_base.h"],
    ),
    deps = [
        "//core/autograd",
        "//core/runtime",
    ],
)

cc_library(
    name = "op_test_base",
    testonly = True,
    hdrs = ["op_test_base.h"],
    deps = [
        ":ops",
        "//core/cpu",
        "@conda_test//:gtest",
    ],
)

cc_test(
    name = "table_test",
    size = "small",
    srcs = ["table_test.cc"],
    deps = [
        ":op_test_base",
        "@conda_test//:gtest",
    ],
)

cc_test(
    name = "backward_test",
    size = "small",
    srcs = ["transforms/backward_test.cc"],
    deps = [
        ":op_test_base",
        "@conda_test//:gtest",
    ],
)
