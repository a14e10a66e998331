# Sessions and their commands. Nothing here knows gRPC.
package(default_visibility = ["//server:users"])

cc_library(
    name = "session",
    srcs = [
        "handle_table.cc",
        "interpreter.cc",
        "resident_commands.cc",
        "session.cc",
        "shared_resources.cc",
        "transfers.cc",
        "wire.cc",
    ],
    hdrs = [
        "handle_table.h",
        "interpreter.h",
        "resident_commands.h",
        "session.h",
        "shared_resources.h",
        "transfers.h",
        "wire.h",
    ],
    deps = [
        "//core/ops",
        "//core/program",
        "//proto:messages",
        "//server/base:settings",
        "//server/store",
        "//server/transfer:shared_memory",
        "//server/transfer:upload_cache",
    ],
)

cc_library(
    name = "registry",
    srcs = [
        "request_reader.cc",
        "session_lease.cc",
        "session_registry.cc",
    ],
    hdrs = [
        "request_reader.h",
        "session_lease.h",
        "session_registry.h",
    ],
    deps = [
        ":session",
        "//core/device:work_queue",
        "//server/auth:tokens",
        "//server/base:crypto",
        "//server/base:log",
    ],
)

cc_test(
    name = "session_registry_test",
    size = "small",
    srcs = ["session_registry_test.cc"],
    deps = [
        ":registry",
        "//core/cpu",
        "@conda_test//:gtest",
    ],
)
