"""A libFuzzer target, and a test that feeds it seeded inputs."""

def fuzz_target(name, srcs, deps, replays):
    """Declares NAME_fuzzer, which needs --config=fuzz, and NAME_test, which does not.

    Args:
      name: The stem of their names.
      srcs: One of these defines LLVMFuzzerTestOneInput.
      deps: What those need.
      replays: How many inputs the test tries.
    """
    native.cc_library(name = name, srcs = srcs, deps = deps + [":fuzz_input"], alwayslink = True)
    native.cc_binary(
        name = name + "_fuzzer",
        linkopts = ["-fsanitize=fuzzer"],
        tags = ["manual"],
        deps = [name],
    )
    native.cc_test(name = name + "_test", args = [str(replays)], deps = [name, ":replay"])
