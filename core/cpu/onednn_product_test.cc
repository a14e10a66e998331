#include "core/cpu/onednn_product.h"

#include <atomic>
#include <vector>

#include "core/cpu/onednn.h"
#include "core/types/element.h"
#include "gtest/gtest.h"

namespace tensord::cpu {
namespace {

constexpr int64_t kM = 17, kN = 20, kK = 33;

// Small whole numbers, so that every sum is exact in any of the dtypes.
int ElementAt(int64_t place) { return static_cast<int>(place * place % 7) - 3; }

template <typename In, typename Out>
void ExpectExact(DType in, DType out, bool has_bias) {
  std::vector<In> elements(kN * (kK + 1));
  for (size_t i = 0; i < elements.size(); ++i) elements[i] = Convert<In>(ElementAt(i));
  std::vector<Out> result(kM * kN);
  auto* base = reinterpret_cast<std::byte*>(elements.data());
  Task task;
  task.inputs = {{{in, {{kM, kK}, {kK + 1, 1}, 1}}, base},
                 {{in, {{kK, kN}, {1, kK}}}, base},
                 {has_bias ? Region{in, ContiguousLayout({kN})} : AbsentRegion(), base}};
  task.outputs = {{{out, ContiguousLayout({kM, kN})}, reinterpret_cast<std::byte*>(result.data())}};
  ThreadPool pool(2);
  const MaybePlan plan = PlanWithOneDnn(task, pool.threads());
  ASSERT_NE(plan, nullptr);
  std::vector<std::byte> scratch(plan->scratch_bytes);
  task.outputs.push_back(
      {{DType::kUInt8, ContiguousLayout({plan->scratch_bytes})}, scratch.data()});
  const std::atomic<bool> cancelled = false;
  plan->run(task, {pool, cancelled});

  for (int64_t i = 0; i < kM * kN; ++i) {
    int want = has_bias ? ElementAt(i % kN) : 0;
    for (int64_t p = 0; p < kK; ++p)
      want += ElementAt(1 + i / kN * (kK + 1) + p) * ElementAt(i % kN * kK + p);
    ASSERT_EQ(Convert<double>(result[i]), Convert<double>(Convert<Out>(want))) << InfoOf(in).name;
  }
}

// With float32, a processor that has neither of the others still runs the same code.
TEST(OneDnnProductTest, ReadsStridedOperandsAndABias) {
  for (const bool has_bias : {false, true}) {
    ExpectExact<float, float>(DType::kFloat32, DType::kFloat32, has_bias);
    if (onednn::HasInstructionsFor(DType::kBFloat16))
      ExpectExact<BFloat16, BFloat16>(DType::kBFloat16, DType::kBFloat16, has_bias);
  }
  if (onednn::HasInstructionsFor(DType::kInt8))
    ExpectExact<int8_t, int32_t>(DType::kInt8, DType::kInt32, /*has_bias=*/false);
}

}  // namespace
}  // namespace tensord::cpu
