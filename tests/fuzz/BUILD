load(":fuzz.bzl", "fuzz_target")

cc_library(
    name = "fuzz_input",
    hdrs = ["fuzz_input.h"],
    deps = ["@conda//:abseil"],
)

cc_library(
    name = "replay",
    srcs = ["replay.cc"],
    deps = [":fuzz_input"],
)

fuzz_target(
    name = "interpreter",
    srcs = [
        "command_generator.cc",
        "command_generator.h",
        "interpreter.cc",
    ],
    replays = 2000,
    deps = [
        "//core/cpu",
        "//server/session",
    ],
)

fuzz_target(
    name = "image",
    srcs = ["image.cc"],
    replays = 500,
    deps = [
        "//core/cpu",
        "//server/session:registry",
    ],
)

fuzz_target(
    name = "index",
    srcs = ["index.cc"],
    replays = 10000,
    deps = ["//server/store"],
)

fuzz_target(
    name = "tokens",
    srcs = ["tokens.cc"],
    replays = 20000,
    deps = ["//server/auth:tokens"],
)
