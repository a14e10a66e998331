package(default_visibility = ["//visibility:public"])

PROTO = "tensord/v1/tensor_service.proto"

genrule(
    name = "generate",
    srcs = [PROTO],
    outs = [
        "tensord/v1/tensor_service.grpc.pb.cc",
        "tensord/v1/tensor_service.grpc.pb.h",
        "tensord/v1/tensor_service.pb.cc",
        "tensord/v1/tensor_service.pb.h",
    ],
    cmd = "$(location @conda//:bin/protoc) -Iproto --cpp_out=$(RULEDIR) --grpc_out=$(RULEDIR) " +
          "--plugin=protoc-gen-grpc=$(location @conda//:bin/grpc_cpp_plugin) $(SRCS)",
    tools = [
        "@conda//:bin/grpc_cpp_plugin",
        "@conda//:bin/protoc",
    ],
)

genrule(
    name = "descriptor_set",
    srcs = [PROTO],
    outs = ["tensor_service.binpb"],
    cmd = "$(location @conda//:bin/protoc) -Iproto --descriptor_set_out=$@ $(SRCS)",
    tools = ["@conda//:bin/protoc"],
)

cc_library(
    name = "messages",
    srcs = ["tensord/v1/tensor_service.pb.cc"],
    hdrs = ["tensord/v1/tensor_service.pb.h"],
    includes = ["."],
    deps = ["@conda//:protobuf"],
)

cc_library(
    name = "service",
    srcs = ["tensord/v1/tensor_service.grpc.pb.cc"],
    hdrs = ["tensord/v1/tensor_service.grpc.pb.h"],
    deps = [
        ":messages",
        "@conda//:grpc",
    ],
)

genrule(
    name = "generate_health",
    srcs = ["grpc/health/v1/health.proto"],
    outs = [
        "grpc/health/v1/health.pb.cc",
        "grpc/health/v1/health.pb.h",
    ],
    cmd = "$(location @conda//:bin/protoc) -Iproto --cpp_out=$(RULEDIR) $(SRCS)",
    tools = ["@conda//:bin/protoc"],
)

cc_library(
    name = "health_descriptor",
    srcs = ["grpc/health/v1/health.pb.cc"],
    hdrs = ["grpc/health/v1/health.pb.h"],
    includes = ["."],
    deps = ["@conda//:protobuf"],
    alwayslink = True,
)
