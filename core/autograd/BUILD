cc_library(
    name = "tape",
    srcs = ["tape.cc"],
    hdrs = ["tape.h"],
    visibility = ["//core:users"],
    deps = ["//core/tensor"],
)

cc_library(
    name = "backward",
    srcs = ["backward.cc"],
    hdrs = ["backward.h"],
    visibility = ["//core/ops:__pkg__"],
    deps = [
        ":tape",
        "//core/ops",
    ],
)

cc_test(
    name = "backward_test",
    size = "small",
    srcs = ["backward_test.cc"],
    deps = [
        "//core/ops:op_test_base",
        "@conda_test//:gtest",
    ],
)
