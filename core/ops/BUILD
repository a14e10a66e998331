package(default_visibility = ["//core:users"])

TABLE = [
    "autograd.cc",
    "table.cc",
]

# The families are one library, because their derivatives use each other.
cc_library(
    name = "ops",
    srcs = glob(
        ["*.cc"],
        exclude = TABLE + ["*_test.cc"],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = [
            "op_test_base.h",
            "table.h",
        ],
    ),
    deps = [
        "//core/autograd:tape",
        "//core/runtime:scheduler",
    ],
)

cc_library(
    name = "table",
    srcs = TABLE,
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
