"""The libraries that only tests link."""

load(":prefix.bzl", "PREFIX")

cc_library(
    name = "gtest",
    testonly = True,
    hdrs = glob([
        "include/gmock/**",
        "include/gtest/**",
    ]),
    includes = ["include"],
    linkopts = [
        "-L" + PREFIX + "/lib",
        "-Wl,-rpath," + PREFIX + "/lib",
        "-lgtest_main",
        "-lgmock",
        "-lgtest",
    ],
    visibility = ["//visibility:public"],
)
