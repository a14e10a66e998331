load(":clang_tidy.bzl", "precompiled_header")

exports_files(glob(["*.BUILD"]))

precompiled_header(name = "common_headers")
