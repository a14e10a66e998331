"""Stands in for rules_python, which Bazel's built-in Java toolchain file loads."""

def _nothing(**_kwargs):
    pass

py_binary = _nothing
py_library = _nothing
py_test = _nothing
