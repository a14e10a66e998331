package(default_visibility = ["//core:users"])

# The contract of a back end.
cc_library(
    name = "device",
    srcs = [
        "allocator.cc",
        "program.cc",
    ],
    hdrs = [
        "allocator.h",
        "device.h",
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
        "launch.cc",
        "scheduler.cc",
    ],
    hdrs = [
        "fault_log.h",
        "launch.h",
        "scheduler.h",
    ],
    deps = [
        ":device",
        "//core/tensor",
    ],
)
