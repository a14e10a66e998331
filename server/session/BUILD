# Sessions and their commands. Nothing here knows gRPC.
package(default_visibility = ["//server:users"])

genrule(
    name = "generate_image",
    srcs = ["image.proto"],
    outs = [
        "image.pb.cc",
        "image.pb.h",
    ],
    cmd = "$(location @conda//:bin/protoc) --cpp_out=$(GENDIR) $(SRCS)",
    tools = ["@conda//:bin/protoc"],
)

cc_library(
    name = "image_format",
    srcs = ["image.pb.cc"],
    hdrs = ["image.pb.h"],
    deps = ["@conda//:protobuf"],
)

cc_library(
    name = "session",
    srcs = [
        "handle_table.cc",
        "image_reader.cc",
        "image_writer.cc",
        "interpreter.cc",
        "resident_commands.cc",
        "session.cc",
        "session_sleep.cc",
        "shared_resources.cc",
        "transfers.cc",
        "wire.cc",
    ],
    hdrs = [
        "handle_table.h",
        "image_reader.h",
        "image_writer.h",
        "interpreter.h",
        "resident_commands.h",
        "session.h",
        "shared_resources.h",
        "transfers.h",
        "wire.h",
    ],
    deps = [
        ":image_format",
        "//core/ops",
        "//core/program",
        "//proto:messages",
        "//server/base:settings",
        "//server/spill",
        "//server/store",
        "//server/transfer:shared_memory",
        "//server/transfer:upload_cache",
    ],
)

cc_library(
    name = "registry",
    srcs = [
        "batch_runner.cc",
        "request_reader.cc",
        "session_lease.cc",
        "session_registry.cc",
        "sleepers.cc",
    ],
    hdrs = [
        "batch_runner.h",
        "request_reader.h",
        "session_id.h",
        "session_lease.h",
        "session_registry.h",
        "sleepers.h",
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
