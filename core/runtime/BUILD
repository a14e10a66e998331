package(default_visibility = ["//core:users"])

# The contract of a back end.
cc_library(
    name = "device",
    srcs = [
        "account.cc",
        "allocator.cc",
        "loop_nest.cc",
        "program.cc",
    ],
    hdrs = [
        "account.h",
        "allocator.h",
        "convolution.h",
        "device.h",
        "loop_nest.h",
        "matrix_batch.h",
        "program.h",
        "stream.h",
        "task.h",
    ],
    deps = ["//core/tensor:types"],
)

cc_library(
    name = "work_queue",
    srcs = ["work_queue.cc"],
    hdrs = ["work_queue.h"],
    deps = ["@conda//:abseil"],
)

cc_library(
    name = "scheduler",
    srcs = [
        "fault_log.cc",
        "fusion.cc",
        "grouping.cc",
        "grouping.h",
        "interruption.cc",
        "profiler.cc",
        "scheduler.cc",
        "window.cc",
    ],
    hdrs = [
        "fault_log.h",
        "fusion.h",
        "interruption.h",
        "launch.h",
        "profiler.h",
        "scheduler.h",
        "window.h",
    ],
    deps = [
        ":device",
        "//core/tensor",
    ],
)

cc_test(
    name = "allocator_test",
    size = "small",
    srcs = ["allocator_test.cc"],
    deps = [
        ":fake_device",
        "@conda_test//:gtest",
    ],
)

cc_test(
    name = "scheduler_test",
    size = "small",
    srcs = ["scheduler_test.cc"],
    deps = [
        ":fake_device",
        ":scheduler",
        "@conda_test//:gtest",
    ],
)

cc_test(
    name = "work_queue_test",
    size = "small",
    srcs = ["work_queue_test.cc"],
    deps = [
        ":work_queue",
        "@conda_test//:gtest",
    ],
)

cc_library(
    name = "fake_device",
    testonly = True,
    hdrs = ["fake_device.h"],
    deps = [":device"],
)
