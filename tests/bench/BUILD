cc_binary(
    name = "echo_server",
    srcs = ["echo_server.cc"],
    deps = ["//proto:service"],
)

cc_binary(
    name = "chain",
    srcs = ["chain.cc"],
    deps = ["//client/cpp:tensord"],
)
