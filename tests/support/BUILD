cc_binary(
    name = "counter",
    srcs = ["counter.cc"],
    deps = ["//client/cpp:tensord"],
)

cc_binary(
    name = "ranks",
    srcs = ["ranks.cc"],
    deps = [
        "//client/cpp:tensord",
        "@conda//:abseil",
    ],
)
