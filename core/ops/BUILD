package(default_visibility = ["//core:users"])

# The families are one library, because their derivatives use each other.
cc_library(
    name = "ops",
    srcs = [
        "apply.cc",
        "assign.cc",
        "creation.cc",
        "elementwise.cc",
        "indexing.cc",
        "kernel.cc",
        "matmul.cc",
        "neural.cc",
        "op.cc",
        "placement.cc",
        "pointwise.cc",
        "pointwise.h",
        "random.cc",
        "reduction.cc",
        "restride.cc",
        "restride.h",
        "shape.cc",
        "transfer.cc",
        "view.cc",
    ],
    hdrs = [
        "apply.h",
        "assign.h",
        "context.h",
        "creation.h",
        "elementwise.h",
        "expr.h",
        "families.h",
        "indexing.h",
        "kernel.h",
        "matmul.h",
        "op.h",
        "placement.h",
        "reduction.h",
        "shape.h",
        "transfer.h",
        "view.h",
    ],
    deps = [
        "//core/autograd:tape",
        "//core/runtime:scheduler",
    ],
)

cc_library(
    name = "table",
    srcs = [
        "autograd.cc",
        "table.cc",
    ],
    hdrs = ["table.h"],
    deps = [
        ":ops",
        "//core/autograd:backward",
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

cc_library(
    name = "op_test_base",
    testonly = True,
    hdrs = ["op_test_base.h"],
    deps = [
        ":table",
        "//core/cpu",
        "@conda_test//:gtest",
    ],
)
