// Convolution by oneDNN. It reads activations that have their channels last as they are. For any
// other operand it picks a layout, and the copies to and from that lie in the launch's scratch
// memory. Those copies also widen 16-bit floats, unless the processor can multiply them.
#include <algorithm>
#include <array>
#include <limits>
#include <unordered_map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/cpu/onednn.h"
#include "core/device/loop_nest.h"

namespace tensord::cpu {
namespace {

using dnnl::memory;
using onednn::Engine;
using onednn::ListOf;
using enum Convolution::Unknown;

constexpr int64_t kAlignment = 64;

// The input, the weight or the output.
const Strided& OperandOf(const Task& task, int role, int unknown) {
  return role == unknown ? task.output() : task.inputs[role - (role > unknown)];
}

// oneDNN gives the groups of a weight a dimension of their own.
memory::desc Described(const Region& operand, int64_t groups) {
  Layout layout = operand.layout;
  if (groups > 1) {
    layout.shape[0] /= groups;
    layout.strides.insert(layout.strides.begin(), layout.shape[0] * layout.strides[0]);
    layout.shape.insert(layout.shape.begin(), groups);
  }
  for (int d = 0; d < layout.rank(); ++d) {
    if (layout.shape[d] == 1) layout.strides[d] = 1;  // It may be anything, even negative.
  }
  return {ListOf(layout.shape), onednn::TypeOf(operand.dtype), ListOf(layout.strides)};
}

memory::format_tag ChannelsLastTag(int rank) {
  using enum memory::format_tag;
  return rank == 1 ? nwc : rank == 2 ? nhwc : ndhwc;
}

class Convolver {
 public:
  // With `channels_last`, the activations must be convolved in that layout.
  Convolver(const Convolution& convolution, const Task& task, bool channels_last)
      : unknown_(static_cast<int>(convolution.unknown)) {
    const DType stored = task.output().dtype;
    const auto type = onednn::TypeOf(onednn::HasInstructionsFor(stored) ? stored : DType::kFloat32);
    std::array<memory::desc, 3> wanted;
    for (int i = 0; i < 3; ++i) {
      operands_[i].plain = Described(OperandOf(task, i, unknown_), i == 1 ? convolution.groups : 1);
      wanted[i] = {operands_[i].plain.get_dims(), type,
                   channels_last && i != 1 ? ChannelsLastTag(convolution.stencil.rank())
                                           : memory::format_tag::any};
    }
    const Stencil& s = convolution.stencil;
    memory::dims gaps, after;
    for (int d = 0; d < s.rank(); ++d) {
      gaps.push_back(s.dilation[d] - 1);
      after.push_back(s.PaddedSize(d) - s.padding[d] - s.input[d]);
    }
    const auto& [input, weight, output] = wanted;
    const dnnl::primitive_attr options = onednn::Attributes();
    const auto direct = dnnl::algorithm::convolution_direct;
    const memory::dims stride = ListOf(s.stride), before = ListOf(s.padding);
    const dnnl::convolution_forward::primitive_desc forward(
        Engine(), dnnl::prop_kind::forward_training, direct, input, weight, output, stride, gaps,
        before, after, options);
    if (convolution.unknown == kOutputOf) {
      Adopt(forward, {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST});
    } else if (convolution.unknown == kInputOf) {
      Adopt(dnnl::convolution_backward_data::primitive_desc(Engine(), direct, input, weight, output,
                                                            stride, gaps, before, after, forward,
                                                            options),
            {DNNL_ARG_DIFF_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DIFF_DST});
    } else {
      Adopt(dnnl::convolution_backward_weights::primitive_desc(Engine(), direct, input, weight,
                                                               output, stride, gaps, before, after,
                                                               forward, options),
            {DNNL_ARG_SRC, DNNL_ARG_DIFF_WEIGHTS, DNNL_ARG_DIFF_DST});
    }
  }

  int64_t scratch_bytes() const { return std::max<int64_t>(scratch_bytes_, 1); }
  bool is_reference() const { return is_reference_; }

  void operator()(const Task& task, const Workers& workers) const {
    onednn::Stream stream(workers);
    std::byte* scratch = task.outputs[1].base;
    std::array<memory, 3> plain, blocked;
    std::unordered_map<int, memory> arguments = {
        {DNNL_ARG_SCRATCHPAD, memory(scratchpad_, Engine(), scratch)}};
    for (int i = 0; i < 3; ++i) {
      const Operand& operand = operands_[i];
      std::byte* data = OperandOf(task, i, unknown_).address();
      plain[i] = memory(operand.plain, Engine(), data);
      blocked[i] =
          memory(operand.blocked, Engine(), operand.reorder ? scratch + operand.offset : data);
      arguments[operand.argument] = blocked[i];
      if (operand.reorder && i != unknown_)
        operand.reorder.execute(stream.get(), plain[i], blocked[i]);
    }
    primitive_.execute(stream.get(), arguments);
    if (const dnnl::reorder& back = operands_[unknown_].reorder)
      back.execute(stream.get(), blocked[unknown_], plain[unknown_]);
  }

 private:
  struct Operand {
    int argument = 0;
    memory::desc plain, blocked;
    dnnl::reorder reorder;  // Null if the two are the same.
    int64_t offset = 0;     // Of the blocked copy.
  };

  void Adopt(const dnnl::primitive_desc& chosen, std::array<int, 3> arguments) {
    primitive_ = dnnl::primitive(chosen);
    is_reference_ = onednn::IsReference(chosen);
    scratchpad_ = chosen.scratchpad_desc();
    scratch_bytes_ = static_cast<int64_t>(scratchpad_.get_size());
    for (int i = 0; i < 3; ++i) {
      Operand& operand = operands_[i];
      operand.argument = arguments[i];
      operand.blocked = chosen.query_md(dnnl::query::exec_arg_md, arguments[i]);
      if (operand.blocked == operand.plain) continue;
      const bool is_result = i == unknown_;
      operand.reorder = dnnl::reorder({Engine(), is_result ? operand.blocked : operand.plain,
                                       Engine(), is_result ? operand.plain : operand.blocked});
      operand.offset = CeilDiv(scratch_bytes_, kAlignment) * kAlignment;
      scratch_bytes_ = operand.offset + static_cast<int64_t>(operand.blocked.get_size());
    }
  }

  int unknown_;
  dnnl::primitive primitive_;
  bool is_reference_ = false;
  std::array<Operand, 3> operands_;  // The input, the weight and the output.
  memory::desc scratchpad_;          // It comes first in the scratch memory.
  int64_t scratch_bytes_ = 0;
};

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
  return static_cast<double>(Numel(output)) * per_output <= onednn::kMaxCost &&
         std::max({Numel(input), Numel(weight), Numel(output)}) < 1 << 28;
}

}  // namespace

MaybePlan PlanFor(const Convolution& op, const Task& task, int threads) {
  const DType dtype = task.output().dtype;
  if (!IsOrdinary(op) || (dtype != DType::kFloat32 && !IsFloat16(dtype))) return nullptr;
  const Stencil& s = op.stencil;
  const int unknown = static_cast<int>(op.unknown);
  const std::string settings =
      absl::StrCat(unknown, Show(s.stride), Show(s.padding), Show(s.dilation));
  return onednn::CachedPlan(task, settings, threads, [&]() -> MaybePlan {
    const Layout& result = task.output().layout;
    Convolver convolver(op, task, /*channels_last=*/result.strides[1] == 1 && result.shape[1] > 1);
    if (convolver.is_reference()) convolver = Convolver(op, task, /*channels_last=*/false);
    if (convolver.is_reference()) return nullptr;
    return NewPlan(op, std::numeric_limits<double>::infinity(), convolver,
                   convolver.scratch_bytes());
  });
}

}  // namespace tensord::cpu
