"""The compiler and the libraries of the build environment."""

load("@tensord//tools/bazel:toolchain.bzl", "conda_toolchain")
load(":prefix.bzl", "LINK")

package(default_visibility = ["//visibility:public"])

exports_files([
    "bin/grpc_cpp_plugin",
    "bin/protoc",
])

conda_toolchain(name = "toolchain")

cc_library(
    name = "abseil",
    linkopts = LINK["ABSEIL"],
)

cc_library(
    name = "abseil_main",
    linkopts = LINK["FLAGS"],
)

cc_library(
    name = "protobuf",
    linkopts = LINK["PROTOBUF"],
)

cc_library(
    name = "grpc",
    linkopts = LINK["GRPC"],
)

cc_library(
    name = "grpc_reflection",
    linkopts = ["-lgrpc++_reflection"],
)

cc_library(
    name = "highway",
    defines = ["HWY_SHARED_DEFINE"],
    linkopts = [
        "-lhwy_contrib",
        "-lhwy",
    ],
)

cc_library(
    name = "openblas",
    linkopts = ["-lopenblas"],
)

cc_library(
    name = "tcmalloc",
    linkopts = ["-ltcmalloc_minimal"],
)

cc_library(
    name = "spdlog",
    defines = [
        "SPDLOG_COMPILED_LIB",
        "SPDLOG_FMT_EXTERNAL",
        "SPDLOG_SHARED_LIB",
    ],
    linkopts = [
        "-lspdlog",
        "-lfmt",
    ],
)

cc_library(
    name = "onednn",
    linkopts = ["-ldnnl"],
)

cc_library(
    name = "abseil_log",
    linkopts = LINK["LOG"],
)

cc_library(
    name = "openssl",
    linkopts = [
        "-lssl",
        "-lcrypto",
    ],
)

cc_library(
    name = "prometheus",
    linkopts = [
        "-lprometheus-cpp-pull",
        "-lprometheus-cpp-core",
    ],
)
