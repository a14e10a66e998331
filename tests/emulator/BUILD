load("//core/cuda:embed.bzl", "embed")

# One library stands in for them all, so that they share their state.
genrule(
    name = "emulator",
    testonly = True,
    srcs = [":libemulator.so"],
    outs = [
        "lib/libcublas.so.13",
        "lib/libcublasLt.so.13",
        "lib/libcuda.so.1",
        "lib/libcudnn.so.9",
        "lib/libcufft.so.12",
        "lib/libcusolver.so.12",
        "lib/libnccl.so.2",
        "lib/libnvrtc.so.13",
    ],
    cmd = """
        cp $(SRCS) $(RULEDIR)/lib/libcuda.so.1
        for name in $(OUTS); do [ -e $$name ] || ln -s libcuda.so.1 $$name; done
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
        "batched.cc",
        "cublas.cc",
        "cufft.cc",
        "cusolver.cc",
        "driver.cc",
        "handles.h",
        "host_kernel.cc",
        "host_kernel.h",
        "libraries.cc",
        "machine.cc",
        "machine.h",
        "mesh.cc",
        "mesh.h",
        "nccl.cc",
        "nvrtc.cc",
        "operands.h",
        "problems.cc",
        "problems.h",
        "text.h",
        "trace.cc",
        "trace.h",
    ],
    copts = ["-O3"],
    linkopts = ["-ldl"],
    deps = [
        "//core/cpu:blas",
        "//core/cuda:library",
        "@conda_cuda//:headers",
        "@nccl//:headers",
    ],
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
