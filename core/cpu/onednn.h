// What the kernels that call oneDNN share. It runs on our own threads.
#ifndef CORE_CPU_ONEDNN_H_
#define CORE_CPU_ONEDNN_H_

#include <atomic>
#include <functional>
#include <string>

#include "absl/functional/function_ref.h"
#include "core/cpu/plan.h"
#include "oneapi/dnnl/dnnl.hpp"
#include "oneapi/dnnl/dnnl_threadpool.hpp"

namespace tensord::cpu::onednn {

// In multiply-adds. A call cannot be cancelled, so longer work is left to tiled products.
inline constexpr double kMaxCost = 1LL << 37;

const dnnl::engine& Engine();

// Whether the processor has instructions that multiply this dtype as it is.
bool HasInstructionsFor(DType dtype);

// Whether oneDNN has nothing for this but its reference code, which is very slow.
bool IsReference(const dnnl::primitive_desc& chosen);

// `undef` if it has no such type.
dnnl::memory::data_type TypeOf(DType dtype);
inline dnnl::memory::dims ListOf(const Dims& dims) { return {dims.begin(), dims.end()}; }

// Has scratch memory come from the launch.
dnnl::primitive_attr Attributes();

// Plans take milliseconds to make, so they are kept by the dtypes and layouts of the operands, and
// `settings`. Null if `make` throws. Thread-safe.
MaybePlan CachedPlan(const Task& task, std::string settings, int threads,
                     absl::FunctionRef<MaybePlan()> make);

// A stream that runs primitives on the pool, and returns when each is done.
class Stream final : public dnnl::threadpool_interop::threadpool_iface {
 public:
  explicit Stream(const Workers& workers)
      : workers_(workers), stream_(dnnl::threadpool_interop::make_stream(Engine(), this)) {}

  const dnnl::stream& get() const { return stream_; }

 private:
  int get_num_threads() const override { return workers_.pool.threads(); }
  bool get_in_parallel() const override { return inside_; }
  uint64_t get_flags() const override { return 0; }
  void wait() override {}
  void parallel_for(int count, const std::function<void(int, int)>& body) override;

  const Workers& workers_;
  std::atomic<bool> inside_ = false;
  const dnnl::stream stream_;
};

}  // namespace tensord::cpu::onednn

#endif  // CORE_CPU_ONEDNN_H_
