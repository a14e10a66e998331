#include "core/cpu/onednn.h"

#include <algorithm>

#include "absl/base/no_destructor.h"
#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"

namespace tensord::cpu::onednn {
namespace {

constexpr size_t kMaxPlans = 1024;

struct Cache {
  absl::Mutex mutex;
  absl::flat_hash_map<std::string, MaybePlan> plans ABSL_GUARDED_BY(mutex);
};

// The number of an instruction set has the bits of those that it extends.
bool Has(dnnl::cpu_isa wanted) {
  const auto bits = static_cast<unsigned>(wanted);
  return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & bits) == bits;
}

}  // namespace

const dnnl::engine& Engine() {
  static const absl::NoDestructor<dnnl::engine> engine(dnnl::engine::kind::cpu, 0);
  return *engine;
}

bool HasInstructionsFor(DType dtype) {
  using enum dnnl::cpu_isa;
  if (dtype == DType::kBFloat16) return Has(avx512_core_bf16);
  if (dtype == DType::kInt8) return Has(avx512_core_vnni) || Has(avx2_vnni);
  return dtype == DType::kFloat32;
}

bool IsReference(const dnnl::primitive_desc& chosen) {
  return absl::StrContains(chosen.impl_info_str(), "ref");
}

dnnl::memory::data_type TypeOf(DType dtype) {
  using enum dnnl::memory::data_type;
  // clang-format off
  switch (dtype) {
    case DType::kInt8:     return s8;
    case DType::kInt32:    return s32;
    case DType::kFloat16:  return f16;
    case DType::kBFloat16: return bf16;
    case DType::kFloat32:  return f32;
    default:               return undef;
  }
  // clang-format on
}

dnnl::primitive_attr Attributes() {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attributes;
}

MaybePlan CachedPlan(const Task& task, std::string settings, int threads,
                     absl::FunctionRef<MaybePlan()> make) {
  auto note = [&](const Strided& operand) {
    absl::StrAppend(&settings, ";", operand.dtype, Show(operand.layout.shape),
                    Show(operand.layout.strides));
  };
  std::ranges::for_each(task.inputs, note);
  note(task.output());
  absl::StrAppend(&settings, threads);

  static absl::NoDestructor<Cache> cache;
  absl::MutexLock lock(cache->mutex);
  if (const auto known = cache->plans.find(settings); known != cache->plans.end())
    return known->second;
  if (cache->plans.size() >= kMaxPlans) cache->plans.clear();
  try {
    dnnl_threadpool_interop_set_max_concurrency(threads);
    return cache->plans[settings] = make();
  } catch (const dnnl::error&) {
    return cache->plans[settings] = nullptr;
  }
}

void Stream::parallel_for(int count, const std::function<void(int, int)>& body) {
  const std::atomic<bool> never = false;
  const bool outer = inside_.exchange(true);
  workers_.pool.ParallelFor(
      count, never, [&](int64_t i) { body(static_cast<int>(i), count); }, workers_.user);
  inside_ = outer;
}

}  // namespace tensord::cpu::onednn
