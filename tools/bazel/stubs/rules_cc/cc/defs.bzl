"""Stands in for rules_cc, which Bazel's built-in Java toolchain file loads."""

cc_library = native.cc_library
