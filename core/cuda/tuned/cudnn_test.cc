// Has the real cuDNN build, for an H100 and with no device, what the planners would give it. That
// shows that it takes our graphs and keeps to their workspaces. It shows no result.
#include "core/cuda/vendor/cudnn.h"

#include <dlfcn.h>

#include <memory>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/cuda/tuned/plans.h"
#include "core/types/channels_last.h"
#include "gtest/gtest.h"

namespace tensord::cuda {
namespace {

using enum DType;
using enum Route::Op;
using enum Route::Masking;

constexpr char kH100[] = R"({
  "deviceName": "NVIDIA H100 80GB HBM3", "deviceVer": 900, "driverVer": 13000, "cudaDeviceId": 0,
  "pciDeviceId": 0, "isTccDriver": 0, "supportCoopLaunch": 1, "multiProcessorCount": 132,
  "warpSize": 32, "maxGridSize": [2147483647, 65535, 65535], "maxBlockSize": [1024, 1024, 64],
  "maxThreadsPerBlock": 1024, "maxThreadsPerSM": 2048, "maxCtasPerSM": 32, "regsPerBlock": 65536,
  "maxRegistersPerSM": 65536, "maxSharedMemoryPerBlock": 49152,
  "maxSharedMemoryPerBlockOptin": 232448, "reservedSharedMemoryPerBlock": 1024,
  "smClockRateKHz": 1980000, "memClockRateKHz": 2619000, "l2CacheSize": 52428800,
  "totalGlobalMem": 85029158912
})";

struct AttentionSizes {
  int64_t batch = 2, heads = 8, shared = 2, queries = 256, keys = 256, size = 64;
};

struct ConvolutionSizes {
  Dims input = {8, 64, 56, 56}, weight = {128, 64, 3, 3};
  int64_t stride = 1, padding = 1, dilation = 1;
};

class CudnnTest : public ::testing::Test, private Libraries {
 protected:
  // Its compiler of attention kernels wants a driver's library, though it calls no device.
  static void SetUpTestSuite() { ASSERT_NE(dlopen(CUDA_DRIVER, RTLD_NOW), nullptr) << dlerror(); }

  // With the heads of a position together, as in a model.
  MaybePlan Plan(const Route& route, AttentionSizes s) {
    auto heads = [&](int64_t count, int64_t length) -> Strided {
      return {{route.dtype,
               {{s.batch, count, length, s.size},
                {length * count * s.size, s.size, count * s.size, 1}}}};
    };
    const Strided query = heads(s.heads, s.queries), key = heads(s.shared, s.keys),
                  statistics = {{kFloat32, ContiguousLayout({s.batch, s.heads, s.queries, 2})}},
                  mask = {route.masking == kMask ? Region{kBool,
                                                          {{s.batch, s.heads, s.queries, s.keys},
                                                           {s.queries * s.keys, 0, s.keys, 1}}}
                                                 : AbsentRegion()};
    const tuned::Attention op = {0.125, route.masking == kCausal};
    if (route.op == kAttention)
      return cuda::PlanFor(op, {{}, {query, key, key, mask}, {query, statistics}}, *this);
    return cuda::PlanFor(tuned::AttentionBackward{op},
                         {{}, {query, key, key, mask, query, statistics, query}, {query, key, key}},
                         *this);
  }

  MaybePlan Plan(const Route& route, const ConvolutionSizes& s, bool allow_tf32 = false) {
    const int rank = std::ssize(s.input) - 2;
    Stencil stencil = {Trailing(s.input, rank),  {},
                       Trailing(s.weight, rank), Dims(rank, s.stride),
                       Dims(rank, s.dilation),   Dims(rank, s.padding)};
    for (int d = 0; d < rank; ++d)
      stencil.output.push_back(
          (stencil.input[d] + 2 * s.padding - (stencil.kernel[d] - 1) * s.dilation - 1) / s.stride +
          1);
    const int unknown = route.op == kConvolution ? 2 : route.op == kConvolutionWeightGradient;
    const Convolution op = {
        static_cast<Convolution::Unknown>(unknown),
        {s.input, s.weight, Concatenated({{s.input[0], s.weight[0]}, stencil.output})},
        stencil,
        s.input[1] / s.weight[1],
        allow_tf32};
    Task task;
    for (int role = 0; role < 3; ++role) {
      const Dims& shape = op.shapes[role];
      const Strided x = {
          {route.dtype, route.channels_last ? ChannelsLastLayout(shape) : ContiguousLayout(shape)}};
      role == unknown ? task.outputs.push_back(x) : task.inputs.push_back(x);
    }
    return cuda::PlanFor(op, task, *this);
  }

  // The latest plan that was offered.
  absl::Status Build() { return latest_->Build(); }

  Route route_ = {};
  absl::Status refusal_;
  std::vector<Region> operands_;

 private:
  std::shared_ptr<LibraryPlan> PlanFor(const Problem& problem, const Route& route) override {
    const absl::StatusOr<std::shared_ptr<LibraryPlan>> plan = cudnn_->Accept(problem);
    route_ = route;
    refusal_ = plan.status();
    operands_ = problem.inputs;
    return latest_ = plan.value_or(nullptr);
  }

  const std::unique_ptr<Library> cudnn_ = NewCudnn(90, kH100).value();
  std::shared_ptr<LibraryPlan> latest_;
};

TEST_F(CudnnTest, BuildsEveryRoute) {
  for (const Route& route : AllRoutes()) {
    if (route.op == kProduct) continue;
    SCOPED_TRACE(absl::StrCat(NameOf(route), " in ", route.dtype));
    const AttentionSizes padded = {.queries = 45, .keys = 300};
    ASSERT_TRUE(route.op >= kAttention ? Plan(route, route.padded ? padded : AttentionSizes{})
                                       : Plan(route, ConvolutionSizes{}))
        << refusal_;
    EXPECT_EQ(route_, route);
    EXPECT_EQ(Build(), absl::OkStatus());
  }
}

TEST_F(CudnnTest, BuildsTheAttentionOfCommonModels) {
  for (const AttentionSizes sizes : {AttentionSizes{1, 32, 8, 4096, 4096, 128},
                                     {64, 12, 12, 197, 197, 64},
                                     {2, 8, 8, 4096, 77, 40},
                                     {1, 1, 1, 2, 1, 256}}) {
    for (const auto op : {kAttention, kAttentionBackward}) {
      SCOPED_TRACE(absl::StrCat(sizes.queries, " queries, ", NameOf(Route{op})));
      ASSERT_TRUE(Plan({op, kBFloat16}, sizes)) << refusal_;
      EXPECT_EQ(Build(), absl::OkStatus());
    }
  }
}

TEST_F(CudnnTest, BuildsTheConvolutionsOfCommonModels) {
  for (const ConvolutionSizes& sizes : {ConvolutionSizes{{64, 3, 224, 224}, {64, 3, 7, 7}, 2, 3},
                                        {{64, 256, 56, 56}, {512, 256, 1, 1}, 2, 0},
                                        {{8, 96, 28, 28}, {96, 1, 7, 7}, 1, 3},
                                        {{8, 128, 28, 28}, {128, 4, 3, 3}, 1, 2, 2},
                                        {{4, 80, 3000}, {384, 80, 3}},
                                        {{2, 16, 8, 32, 32}, {32, 16, 3, 3, 3}}}) {
    for (const auto op : {kConvolution, kConvolutionInputGradient, kConvolutionWeightGradient}) {
      for (const Route route : {Route{op, kBFloat16, true}, {op, kFloat32, false}}) {
        SCOPED_TRACE(absl::StrCat(Show(sizes.weight), ", ", NameOf(route)));
        ASSERT_TRUE(Plan(route, sizes, /*allow_tf32=*/sizes.stride == 2)) << refusal_;
        EXPECT_EQ(Build(), absl::OkStatus());
      }
    }
  }
}

TEST_F(CudnnTest, WhatItRefusesHasNoPlan) {
  EXPECT_FALSE(Plan({kAttentionBackward, kBFloat16}, AttentionSizes{.size = 512}));
  EXPECT_FALSE(refusal_.ok());
}

TEST_F(CudnnTest, LengthsInOneBucketMakeOneProblem) {
  std::vector<std::vector<Region>> problems;
  for (const int64_t length : {1025, 1300, 1535, 1537}) {
    ASSERT_TRUE(Plan({.op = kAttention, .dtype = kBFloat16, .masking = kMask},
                     AttentionSizes{.queries = length, .keys = length}));
    problems.push_back(operands_);
  }
  EXPECT_TRUE(problems[0] == problems[1] && problems[1] == problems[2] &&
              problems[2] != problems[3]);
}

}  // namespace
}  // namespace tensord::cuda
