# Turns a session's launches into work on streams.
package(default_visibility = ["//core:users"])

cc_library(
    name = "runtime",
    srcs = [
        "fault_log.cc",
        "interruption.cc",
        "profiler.cc",
        "prognosis.cc",
        "recording.cc",
        "recording_cache.cc",
        "scheduler.cc",
        "spiller.cc",
    ],
    hdrs = [
        "fault_log.h",
        "interruption.h",
        "profiler.h",
        "prognosis.h",
        "recording.h",
        "recording_cache.h",
        "scheduler.h",
        "spiller.h",
    ],
    deps = [
        "//core/fusion",
        "//core/tensor",
    ],
)

cc_test(
    name = "scheduler_test",
    size = "small",
    srcs = ["scheduler_test.cc"],
    deps = [
        ":runtime",
        "//core/device:fake_device",
        "@conda_test//:gtest",
    ],
)
