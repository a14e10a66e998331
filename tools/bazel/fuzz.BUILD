"""The compiler for libFuzzer."""

load("@tensord//tools/bazel:toolchain.bzl", "conda_toolchain")
load(":prefix.bzl", "PREFIX")

conda_toolchain(
    name = "toolchain",
    clang = PREFIX,
)
