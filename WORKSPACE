# This workspace downloads nothing: ./dev installs the compiler and the libraries from conda-forge.
workspace(name = "tensord")

load("//tools/bazel:conda.bzl", "conda_repository")

# Bazel's built-in toolchain files load these three rule sets, and would download them.
local_repository(
    name = "rules_cc",
    path = "tools/bazel/stubs/rules_cc",
)

local_repository(
    name = "bazel_skylib",
    path = "tools/bazel/stubs/bazel_skylib",
)

local_repository(
    name = "rules_python",
    path = "tools/bazel/stubs/rules_python",
)

conda_repository(
    name = "conda",
    build_file = "//tools/bazel:build.BUILD",
    pkg_config = {
        "ABSEIL": "absl_statusor absl_strings absl_str_format absl_synchronization absl_time absl_flat_hash_map absl_flat_hash_set absl_random_random absl_crc32c",
        "FLAGS": "absl_flags absl_flags_parse absl_flags_usage",
        "GRPC": "grpc++",
        "LOG": "absl_log_initialize absl_log_globals absl_log_sink_registry",
        "PROTOBUF": "protobuf",
    },
    variable = "TENSORD_BUILD_PREFIX",
)

conda_repository(
    name = "conda_cuda",
    build_file = "//tools/bazel:cuda.BUILD",
    root = "targets/x86_64-linux",
    variable = "TENSORD_CUDA_PREFIX",
)

conda_repository(
    name = "cudnn",
    build_file = "//tools/bazel:cudnn.BUILD",
    variable = "TENSORD_CUDA_PREFIX",
)

conda_repository(
    name = "cudnn_frontend",
    build_file = "//tools/bazel:cudnn_frontend.BUILD",
    variable = "TENSORD_CUDNN_FRONTEND_PREFIX",
)

conda_repository(
    name = "nccl",
    build_file = "//tools/bazel:nccl.BUILD",
    variable = "TENSORD_CUDA_PREFIX",
)

conda_repository(
    name = "conda_test",
    build_file = "//tools/bazel:test.BUILD",
    variable = "TENSORD_TEST_PREFIX",
)

conda_repository(
    name = "conda_lint",
    build_file = "//tools/bazel:lint.BUILD",
    variable = "TENSORD_LINT_PREFIX",
)

conda_repository(
    name = "conda_fuzz",
    build_file = "//tools/bazel:fuzz.BUILD",
    variable = "TENSORD_FUZZ_PREFIX",
)

register_toolchains("@conda//:toolchain")
