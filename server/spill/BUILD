# The files that hold spilled tensors and sleeping sessions.
package(default_visibility = ["//server:users"])

cc_library(
    name = "spill",
    srcs = [
        "spill_file.cc",
        "spill_folder.cc",
    ],
    hdrs = [
        "spill_file.h",
        "spill_folder.h",
    ],
    deps = [
        "//core/tensor",
        "//server/base:crypto",
        "//server/base:file",
    ],
)

cc_test(
    name = "spill_file_test",
    size = "small",
    srcs = ["spill_file_test.cc"],
    deps = [
        ":spill",
        "@conda_test//:gtest",
    ],
)
