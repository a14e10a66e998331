"""The compiler and the libraries of the build environment."""

load("@bazel_tools//tools/cpp:unix_cc_toolchain_config.bzl", "cc_toolchain_config")
load(":prefix.bzl", "LINK", "PREFIX")

package(default_visibility = ["//visibility:public"])

exports_files([
    "bin/grpc_cpp_plugin",
    "bin/protoc",
])

TRIPLE = "x86_64-conda-linux-gnu"

cc_toolchain_config(
    name = "config",
    abi_libc_version = "2.28",
    abi_version = "gcc",
    compile_flags = [
        "-isystem",
        PREFIX + "/include",
        "-Wall",
        "-Wextra",
        "-Wno-missing-field-initializers",
        # GCC mistakes the spare room of absl::InlinedVector for a value. clang-tidy checks this.
        "-Wno-uninitialized",
        "-Wno-maybe-uninitialized",
        "-Wno-psabi",
        # A result must not depend on which ops share a kernel.
        "-ffp-contract=off",
        "-fno-math-errno",
        "-fstack-protector-strong",
    ],
    compiler = "gcc",
    cpu = "k8",
    # Not all of PREFIX: Bazel's output root lies there, and it ignores changes to built-in headers.
    cxx_builtin_include_directories = [PREFIX + "/" + d for d in ("include", "lib/gcc", TRIPLE)],
    cxx_flags = ["-std=c++20"],
    dbg_compile_flags = ["-g"],
    host_system_name = "local",
    link_flags = [
        "-L" + PREFIX + "/lib",
        "-Wl,-rpath," + PREFIX + "/lib",
        "-Wl,--as-needed,--gc-sections,-z,relro,-z,now",
        "-pthread",
    ],
    link_libs = [
        "-lstdc++",
        "-lm",
    ],
    opt_compile_flags = [
        "-O2",
        "-DNDEBUG",
        # Otherwise position-independent code inlines no function that has external linkage.
        "-fno-semantic-interposition",
        "-ffunction-sections",
        "-fdata-sections",
    ],
    target_libc = "glibc",
    target_system_name = "local",
    tool_paths = {
        tool: "{}/bin/{}-{}".format(PREFIX, TRIPLE, tool)
        for tool in "ar cpp dwp gcc gcov ld llvm-cov nm objcopy objdump strip".split(" ")
    },
    toolchain_identifier = "conda",
)

filegroup(name = "nothing")

cc_toolchain(
    name = "gcc",
    all_files = ":nothing",
    compiler_files = ":nothing",
    dwp_files = ":nothing",
    linker_files = ":nothing",
    objcopy_files = ":nothing",
    strip_files = ":nothing",
    toolchain_config = ":config",
)

toolchain(
    name = "toolchain",
    toolchain = ":gcc",
    toolchain_type = "@bazel_tools//tools/cpp:toolchain_type",
)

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
