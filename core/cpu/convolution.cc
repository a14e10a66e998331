// Convolution by oneDNN, on our own threads. It picks a blocked layout for each operand, and the
// copies to and from those lie in the launch's scratch memory.
#include "core/cpu/convolution.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <unordered_map>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"
#include "core/cpu/kernels.h"
#include "oneapi/dnnl/dnnl.hpp"
#include "oneapi/dnnl/dnnl_threadpool.hpp"

namespace tensord::cpu {
namespace {

using dnnl::memory;
using enum Convolution::Unknown;

constexpr size_t kMaxPlans = 1024;
// In multiply-adds. A call cannot be cancelled, so longer work is left to tiled products.
constexpr double kMaxCost = 1LL << 37;
constexpr int64_t kAlignment = 64;

class Pool final : public dnnl::threadpool_interop::threadpool_iface {
 public:
  explicit Pool(ThreadPool& pool) : pool_(pool) {}

  int get_num_threads() const override { return pool_.threads(); }
  bool get_in_parallel() const override { return inside_; }
  uint64_t get_flags() const override { return 0; }
  void wait() override {}

  void parallel_for(int count, const std::function<void(int, int)>& body) override {
    const std::atomic<bool> never = false;
    const bool outer = inside_.exchange(true);
    pool_.ParallelFor(count, never, [&](int64_t i) { body(static_cast<int>(i), count); });
    inside_ = outer;
  }

 private:
  ThreadPool& pool_;
  std::atomic<bool> inside_ = false;
};

const dnnl::engine& Engine() {
  static const absl::NoDestructor<dnnl::engine> engine(dnnl::engine::kind::cpu, 0);
  return *engine;
}

struct Plan : ConvolutionPlan {
  struct Operand {
    int argument;
    memory::desc plain, blocked;
    dnnl::reorder reorder;  // Null if the two are the same.
    int64_t offset = 0;     // Of the blocked copy.
  };

  dnnl::primitive primitive;
  std::array<Operand, 3> operands;  // The input, the weight and the output.
  memory::desc scratchpad;          // It comes first.
  int result = 0;                   // Which of them is computed.
};

memory::dims ListOf(const Dims& dims) { return {dims.begin(), dims.end()}; }

Plan MakePlan(const Convolution& convolution) {
  Plan plan;
  plan.result = static_cast<int>(convolution.unknown);
  std::array<memory::desc, 3> any;
  for (int i = 0; i < 3; ++i) {
    Dims shape = convolution.shapes[i];
    if (i == 1 && convolution.groups > 1) {
      shape[0] /= convolution.groups;
      shape.insert(shape.begin(), convolution.groups);
    }
    plan.operands[i].plain = {ListOf(shape), memory::data_type::f32,
                              ListOf(ContiguousLayout(shape).strides)};
    any[i] = {ListOf(shape), memory::data_type::f32, memory::format_tag::any};
  }
  const Stencil& s = convolution.stencil;
  memory::dims gaps, after;
  for (int d = 0; d < s.rank(); ++d) {
    gaps.push_back(s.dilation[d] - 1);
    after.push_back(s.PaddedSize(d) - s.padding[d] - s.input[d]);
  }
  dnnl::primitive_attr options;
  options.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  const auto direct = dnnl::algorithm::convolution_direct;
  const memory::dims stride = ListOf(s.stride), before = ListOf(s.padding);
  auto adopt = [&](const dnnl::primitive_desc& chosen, std::array<int, 3> arguments) {
    plan.primitive = dnnl::primitive(chosen);
    plan.scratchpad = chosen.scratchpad_desc();
    plan.scratch_bytes = static_cast<int64_t>(plan.scratchpad.get_size());
    for (int i = 0; i < 3; ++i) {
      Plan::Operand& operand = plan.operands[i];
      operand.argument = arguments[i];
      operand.blocked = chosen.query_md(dnnl::query::exec_arg_md, arguments[i]);
      if (operand.blocked == operand.plain) continue;
      const bool is_result = i == plan.result;
      operand.reorder = dnnl::reorder({Engine(), is_result ? operand.blocked : operand.plain,
                                       Engine(), is_result ? operand.plain : operand.blocked});
      operand.offset = CeilDiv(plan.scratch_bytes, kAlignment) * kAlignment;
      plan.scratch_bytes = operand.offset + static_cast<int64_t>(operand.blocked.get_size());
    }
  };
  const dnnl::convolution_forward::primitive_desc forward(
      Engine(), dnnl::prop_kind::forward_training, direct, any[0], any[1], any[2], stride, gaps,
      before, after, options);
  if (convolution.unknown == kOutputOf) {
    adopt(forward, {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST});
  } else if (convolution.unknown == kInputOf) {
    adopt(dnnl::convolution_backward_data::primitive_desc(Engine(), direct, any[0], any[1], any[2],
                                                          stride, gaps, before, after, forward,
                                                          options),
          {DNNL_ARG_DIFF_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DIFF_DST});
  } else {
    adopt(dnnl::convolution_backward_weights::primitive_desc(Engine(), direct, any[0], any[1],
                                                             any[2], stride, gaps, before, after,
                                                             forward, options),
          {DNNL_ARG_SRC, DNNL_ARG_DIFF_WEIGHTS, DNNL_ARG_DIFF_DST});
  }
  return plan;
}

// oneDNN gets only the usual cases, in which every window overlaps the input.
bool IsOrdinary(const Convolution& convolution) {
  const Stencil& s = convolution.stencil;
  for (int d = 0; d < s.rank(); ++d) {
    const int64_t span = (s.kernel[d] - 1) * s.dilation[d];
    if (s.padding[d] > span || std::max(span, s.stride[d]) > 1 << 10 || s.dilation[d] > s.input[d])
      return false;
  }
  const auto& [input, weight, output] = convolution.shapes;
  const int64_t per_output = Numel(weight) / weight[0];
  return static_cast<double>(Numel(output)) * per_output <= kMaxCost &&
         std::max({Numel(input), Numel(weight), Numel(output)}) < 1 << 28;
}

}  // namespace

std::shared_ptr<const ConvolutionPlan> ConvolutionPlanner::PlanFor(const Convolution& convolution) {
  if (!IsOrdinary(convolution)) return nullptr;
  std::string key = absl::StrCat(static_cast<int>(convolution.unknown));
  for (const Dims& shape : convolution.shapes) key += Show(shape);
  const Stencil& s = convolution.stencil;
  absl::StrAppend(&key, Show(s.stride), Show(s.padding), Show(s.dilation));
  absl::MutexLock lock(mutex_);
  if (const auto known = plans_.find(key); known != plans_.end()) return known->second;
  if (plans_.size() >= kMaxPlans) plans_.clear();
  try {
    dnnl_threadpool_interop_set_max_concurrency(threads_);
    return plans_[key] = std::make_shared<const Plan>(MakePlan(convolution));
  } catch (const dnnl::error&) {
    return plans_[key] = nullptr;
  }
}

void Run(const ConvolutionKernel& kernel, const Task& task, const Workers& workers) {
  const auto& plan = static_cast<const Plan&>(*kernel.plan);
  Pool pool(workers.pool);
  const dnnl::stream stream = dnnl::threadpool_interop::make_stream(Engine(), &pool);
  std::byte* scratch = task.outputs[1].base;
  std::array<memory, 3> plain, blocked;
  std::unordered_map<int, memory> arguments = {
      {DNNL_ARG_SCRATCHPAD, memory(plan.scratchpad, Engine(), scratch)}};
  for (int i = 0; i < 3; ++i) {
    const Plan::Operand& operand = plan.operands[i];
    const Strided& data = i == plan.result ? task.output() : task.inputs[i - (i > plan.result)];
    plain[i] = memory(operand.plain, Engine(), data.address());
    blocked[i] =
        operand.reorder ? memory(operand.blocked, Engine(), scratch + operand.offset) : plain[i];
    arguments[operand.argument] = blocked[i];
    if (operand.reorder && i != plan.result) operand.reorder.execute(stream, plain[i], blocked[i]);
  }
  plan.primitive.execute(stream, arguments);
  if (const dnnl::reorder& back = plan.operands[plan.result].reorder)
    back.execute(stream, blocked[plan.result], plain[plan.result]);
}

}  // namespace tensord::cpu
