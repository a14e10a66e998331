"""The C++ toolchain."""

load("@bazel_tools//tools/cpp:unix_cc_toolchain_config.bzl", "cc_toolchain_config")
load("@conda//:prefix.bzl", "PREFIX")

_TRIPLE = "x86_64-conda-linux-gnu"

# These make Clang use GCC's headers and libraries.
CLANG_FLAGS = [
    "--target=" + _TRIPLE,
    "--gcc-toolchain=" + PREFIX,
    "--sysroot={}/{}/sysroot".format(PREFIX, _TRIPLE),
    "-Wno-unknown-pragmas",
    "-Wno-unknown-warning-option",
]

def conda_toolchain(name, clang = None):
    """Declares the build environment's GCC as a toolchain.

    Args:
      name: The toolchain's.
      clang: The prefix of a Clang to compile with instead.
    """
    flags, includes, tools = [], [], {}
    if clang:
        flags = ["--no-default-config", "-fclang-abi-compat=17", "-B{}/{}/bin".format(PREFIX, _TRIPLE)] + CLANG_FLAGS
        includes = [clang + "/lib/clang"]
        tools = {"gcc": clang + "/bin/clang"}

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
        ] + flags,
        compiler = "gcc",
        cpu = "k8",
        # Not all of PREFIX: Bazel's output root lies there, and it ignores changes to built-in headers.
        cxx_builtin_include_directories = [PREFIX + "/" + d for d in ("include", "lib/gcc", _TRIPLE)] + includes,
        cxx_flags = ["-std=c++20"],
        dbg_compile_flags = ["-g"],
        host_system_name = "local",
        link_flags = [
            "-L" + PREFIX + "/lib",
            "-Wl,-rpath," + PREFIX + "/lib",
            "-Wl,--as-needed,--gc-sections,-z,relro,-z,now",
            "-pthread",
        ] + flags,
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
        ] + ([] if clang else [
            # GCC would clear each tensor and launch with `rep stos`, which is slow to start.
            "-mstringop-strategy=libcall",
        ]),
        target_libc = "glibc",
        target_system_name = "local",
        tool_paths = {
            tool: "{}/bin/{}-{}".format(PREFIX, _TRIPLE, tool)
            for tool in "ar cpp dwp gcc gcov ld llvm-cov nm objcopy objdump strip".split(" ")
        } | tools,
        toolchain_identifier = "conda",
    )

    native.filegroup(name = "nothing")

    native.cc_toolchain(
        name = "cc",
        all_files = ":nothing",
        compiler_files = ":nothing",
        dwp_files = ":nothing",
        linker_files = ":nothing",
        objcopy_files = ":nothing",
        strip_files = ":nothing",
        toolchain_config = ":config",
    )

    native.toolchain(
        name = name,
        toolchain = ":cc",
        toolchain_type = "@bazel_tools//tools/cpp:toolchain_type",
    )
