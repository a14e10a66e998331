load("//core/cuda:embed.bzl", "embed")

# One library stands in for all three, so that they share their state.
genrule(
    name = "emulator",
    testonly = True,
    srcs = [":libemulator.so"],
    outs = [
        "lib/libcublas.so.13",
        "lib/libcuda.so.1",
        "lib/libnvrtc.so.13",
    ],
    cmd = """
        cp $(SRCS) $(RULEDIR)/lib/libcuda.so.1
        ln -s libcuda.so.1 $(RULEDIR)/lib/libcublas.so.13
        ln -s libcuda.so.1 $(RULEDIR)/lib/libnvrtc.so.13
    """,
    tags = [
        "local",
        "no-cache",
    ],
)

cc_binary(
    name = "libemulator.so",
    testonly = True,
    linkshared = True,
    deps = [":stand_ins"],
)

cc_test(
    name = "rules_test",
    size = "small",
    srcs = ["rules_test.cc"],
    deps = [
        ":stand_ins",
        "@conda_test//:gtest",
    ],
)

cc_library(
    name = "stand_ins",
    testonly = True,
    srcs = [
        "abi.h",
        "cublas.cc",
        "driver.cc",
        "host_kernel.cc",
        "host_kernel.h",
        "machine.cc",
        "machine.h",
        "nvrtc.cc",
        "text.h",
    ],
    copts = ["-O3"],
    linkopts = ["-ldl"],
    deps = ["@conda_cuda//:headers"],
    alwayslink = True,
)

embed(
    name = "embed_text",
    srcs = [
        "abi.h",
        "builtins.cuh",
    ],
    out = "text.h",
)
