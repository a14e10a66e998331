"""The linters that run as Bazel actions."""

exports_files([
    "bin/clang",
    "bin/clang-tidy",
])
