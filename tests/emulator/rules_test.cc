// The emulator objects to what would be a silent fault on a GPU. Each error is sticky, so each case
// has a process of its own.
#include <cublas_v2.h>
#include <cuda.h>

#include <cstdlib>

#include "gtest/gtest.h"

namespace {

class RulesTest : public ::testing::Test {
 protected:
  static constexpr size_t kBytes = 1024;

  RulesTest() {
    CUcontext context = nullptr;
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxSetCurrent(context);
    for (CUstream* stream : {&first_, &second_}) cuStreamCreate(stream, CU_STREAM_NON_BLOCKING);
    cuMemHostAlloc(&host_, 2 * kBytes, 0);
    cuMemAllocAsync(&memory_, kBytes, first_);
    cuStreamSynchronize(first_);
  }

  CUresult Write(CUstream stream, size_t bytes = kBytes) {
    return cuMemcpyHtoDAsync(memory_, host_, bytes, stream);
  }
  CUresult Read(CUstream stream) { return cuMemcpyDtoHAsync(host_, memory_, kBytes, stream); }

  CUstream first_ = nullptr, second_ = nullptr;
  void* host_ = nullptr;
  CUdeviceptr memory_ = 0;
};

#define EXPECT_OBJECTION(call, rule) \
  EXPECT_EXIT(std::_Exit((call) != 0), ::testing::ExitedWithCode(1), rule)

TEST_F(RulesTest, AccessesOnTwoStreamsNeedAnEventBetweenThem) {
  Write(first_);
  EXPECT_OBJECTION(Read(second_), "not ordered after an earlier write");
  CUevent written = nullptr;
  cuEventCreate(&written, 0);
  cuEventRecord(written, first_);
  cuStreamWaitEvent(second_, written, 0);
  EXPECT_EQ(Read(second_), CUDA_SUCCESS);
  EXPECT_OBJECTION(Write(first_), "not ordered after an earlier read");
  EXPECT_OBJECTION(cuMemFreeAsync(memory_, first_), "not ordered after an earlier read");
}

TEST_F(RulesTest, MemoryMustBeAllocatedAndLargeEnough) {
  EXPECT_OBJECTION(Write(first_, kBytes + 1), "outside any allocation");
  cuMemFreeAsync(memory_, first_);
  EXPECT_OBJECTION(Read(first_), "after its memory was freed");
}

TEST_F(RulesTest, LaunchesAndProductsKeepTheirLimits) {
  EXPECT_OBJECTION(cuLaunchKernel(nullptr, 1, 65536, 1, 32, 1, 1, 0, first_, nullptr, nullptr),
                   "limits of a launch");
  cublasHandle_t handle = nullptr;
  cublasCreate(&handle);
  const float one = 1;
  void* data = reinterpret_cast<void*>(memory_);
  EXPECT_OBJECTION(cublasGemmEx_64(handle, CUBLAS_OP_N, CUBLAS_OP_N, 4, 4, 4, &one, data,
                                   CUDA_R_32F, /*lda=*/0, data, CUDA_R_32F, 4, &one, data,
                                   CUDA_R_32F, 4, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT),
                   "leading dimension");
}

}  // namespace
