// Convolution by cuDNN, which wants all three operands in one order. An input in another is copied.
#include <algorithm>
#include <utility>

#include "core/cuda/tuned/operands.h"
#include "core/cuda/tuned/plans.h"
#include "core/types/channels_last.h"

namespace tensord::cuda {
namespace {

// A sequence becomes an image of one row.
Strided AsImage(Strided x) {
  if (x.layout.rank() > 3) return x;
  x.layout.shape.insert(x.layout.shape.begin() + 2, 1);
  x.layout.strides.insert(x.layout.strides.begin() + 2, 0);
  return x;
}

Convolution AsImage(Convolution op) {
  Stencil& s = op.stencil;
  if (s.rank() > 1) return op;
  for (Dims* dims : {&s.input, &s.output, &s.kernel, &s.stride, &s.dilation})
    dims->insert(dims->begin(), 1);
  s.padding.insert(s.padding.begin(), 0);
  for (Dims& shape : op.shapes) shape.insert(shape.begin() + 2, 1);
  return op;
}

Layout LayoutFor(const Dims& shape, bool channels_last) {
  return channels_last ? ChannelsLastLayout(shape) : ContiguousLayout(shape);
}

// One with a single channel or a single place is in both orders.
bool IsInOrder(const Strided& x, bool channels_last) {
  const Layout wanted = LayoutFor(x.layout.shape, channels_last);
  for (int d = 0; d < wanted.rank(); ++d) {
    if (wanted.shape[d] > 1 && x.layout.strides[d] != wanted.strides[d]) return false;
  }
  return true;
}

bool HasEvenPadding(const Stencil& s) {
  for (int d = 0; d < s.rank(); ++d) {
    const int64_t room = s.input[d] + 2 * s.padding[d] - (s.kernel[d] - 1) * s.dilation[d] - 1;
    if (room < 0 || room / s.stride[d] + 1 != s.output[d]) return false;
  }
  return true;
}

// Returns where cuDNN finds each input, and adds the copies to `steps`.
std::vector<Strided> Staged(const Task& task, bool channels_last, Scratch& scratch, Steps& steps) {
  std::vector<Strided> staged;
  for (const Strided& input : task.inputs) {
    const Strided x = AsImage(input);
    const Layout layout = LayoutFor(x.layout.shape, channels_last);
    if (IsInOrder(x, channels_last) && x.layout.offset % LanesOf(x.dtype) == 0) {
      staged.push_back(Viewed(x, layout));
    } else {
      staged.push_back(scratch.Add(x.dtype, layout));
      steps.push_back(Copied(staged.back(), x));
    }
  }
  return staged;
}

Route::Op KindOf(Convolution::Unknown unknown) {
  if (unknown == Convolution::Unknown::kOutputOf) return Route::Op::kConvolution;
  return unknown == Convolution::Unknown::kInputOf ? Route::Op::kConvolutionInputGradient
                                                   : Route::Op::kConvolutionWeightGradient;
}

}  // namespace

MaybePlan PlanFor(const Convolution& op, const Task& task, Libraries& libraries) {
  const Strided output = AsImage(task.output());
  if (!IsSingleOrHalf(output.dtype) || !HasEvenPadding(op.stencil) || !IsSmallEnough(task))
    return nullptr;
  auto is_only_last = [](const Strided& x) {
    return IsInOrder(AsImage(x), true) && !x.layout.IsContiguous();
  };
  const bool channels_last =
      IsInOrder(output, true) &&
      (is_only_last(output) || std::ranges::any_of(task.inputs, is_only_last));

  Scratch sketch;
  Steps copies;
  Problem problem = {
      AsImage(op), {}, {{output.dtype, LayoutFor(output.layout.shape, channels_last)}}};
  for (const Strided& input : Staged(task, channels_last, sketch, copies))
    problem.inputs.push_back(WithoutOffset(input));
  const std::shared_ptr<LibraryPlan> plan =
      libraries.PlanFor(problem, {KindOf(op.unknown), output.dtype, channels_last});
  if (!plan) return nullptr;

  auto expand = [plan, channels_last](const Task& task, Workspace) {
    Scratch scratch(task.outputs.size() > 1 ? task.outputs.back().address() : nullptr);
    Steps steps;
    const std::vector<Strided> inputs = Staged(task, channels_last, scratch, steps);
    steps.push_back(LibraryCall{plan,
                                {inputs[0].address(), inputs[1].address(), task.output().address()},
                                scratch.AddBytes(plan->workspace_bytes())});
    return steps;
  };
  return NewPlan(op, expand, sketch.bytes() + plan->workspace_bytes());
}

}  // namespace tensord::cuda
