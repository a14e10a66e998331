"""Stands in for Skylib, which Bazel's built-in Java toolchain file loads."""

def bzl_library(**_kwargs):
    pass
