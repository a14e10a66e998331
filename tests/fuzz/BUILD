load(":fuzz.bzl", "fuzz_target")

cc_library(
    name = "dice",
    hdrs = ["dice.h"],
    deps = ["@conda//:abseil"],
)

cc_library(
    name = "replay",
    srcs = ["replay.cc"],
    deps = [":dice"],
)

fuzz_target(
    name = "interpreter",
    srcs = [
        "author.cc",
        "author.h",
        "interpreter.cc",
    ],
    replays = 2000,
    deps = [
        "//core/cpu",
        "//server:session",
    ],
)

fuzz_target(
    name = "index",
    srcs = ["index.cc"],
    replays = 10000,
    deps = ["//server:residents"],
)

fuzz_target(
    name = "tokens",
    srcs = ["tokens.cc"],
    replays = 20000,
    deps = ["//server:tokens"],
)
