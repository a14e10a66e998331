cc_binary(
    name = "spiral",
    srcs = ["spiral.cc"],
    deps = ["//client/cpp:tensord"],
)
