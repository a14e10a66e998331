cc_binary(
    name = "counter",
    srcs = ["counter.cc"],
    deps = ["//client/cpp:tensord"],
)
