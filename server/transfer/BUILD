# What makes large transfers cheap: shared memory, and the cache of uploads.
package(default_visibility = ["//server:users"])

cc_library(
    name = "shared_memory",
    srcs = [
        "fd_server.cc",
        "memory_file.cc",
    ],
    hdrs = [
        "fd_server.h",
        "memory_file.h",
    ],
    deps = [
        "//core/tensor",
        "//server/base:crypto",
    ],
)

cc_library(
    name = "upload_cache",
    srcs = ["upload_cache.cc"],
    hdrs = ["upload_cache.h"],
    deps = [
        "//server/base:crypto",
        "//server/base:file",
    ],
)

cc_test(
    name = "upload_cache_test",
    size = "small",
    srcs = ["upload_cache_test.cc"],
    deps = [
        ":upload_cache",
        "@conda_test//:gtest",
    ],
)
