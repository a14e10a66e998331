# The contract of a back end, and the allocator that all back ends use.
package(default_visibility = ["//core:users"])

cc_library(
    name = "device",
    srcs = [
        "account.cc",
        "allocator.cc",
        "events.h",
        "loop_nest.cc",
        "map_program.cc",
        "route.cc",
        "segment_pool.cc",
        "segment_pool.h",
        "sequence.cc",
    ],
    hdrs = [
        "account.h",
        "allocator.h",
        "communicator.h",
        "convolution.h",
        "device.h",
        "loop_nest.h",
        "map_program.h",
        "matrix_batch.h",
        "route.h",
        "sequence.h",
        "stream.h",
        "task.h",
        "tuned_op.h",
    ],
    deps = ["//core/types"],
)

cc_library(
    name = "work_queue",
    srcs = ["work_queue.cc"],
    hdrs = ["work_queue.h"],
    deps = ["@conda//:abseil"],
)

cc_library(
    name = "fake_device",
    testonly = True,
    hdrs = ["fake_device.h"],
    deps = [":device"],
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
    name = "work_queue_test",
    size = "small",
    srcs = ["work_queue_test.cc"],
    deps = [
        ":work_queue",
        "@conda_test//:gtest",
    ],
)
