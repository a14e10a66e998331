cc_binary(
    name = "echo_server",
    srcs = ["echo_server.cc"],
    deps = ["//proto:service"],
)
