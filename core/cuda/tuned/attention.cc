// Attention by cuDNN.
//
// cuDNN compiles a plan for each length, so lengths come in buckets. Operands whose length lies
// between two are copied to the scratch memory, with zeros after them, and cuDNN is told where they
// end. So are operands whose strides it cannot take.
#include <algorithm>
#include <bit>
#include <limits>
#include <utility>
#include <vector>

#include "core/cuda/tuned/operands.h"
#include "core/cuda/tuned/plans.h"

namespace tensord::cuda {
namespace {

using enum Opcode;
using enum DType;

constexpr int kPositions = 2;  // The dimension.
constexpr double kInfinity = std::numeric_limits<double>::infinity();

// What cuDNN makes of an infinite or a huge bias depends on its version, so it gets neither. A key
// that is hidden has the first of these, and any other at least the second. Then a query that sees
// no key has a log-sum-exp below the third. All are exact in both 16-bit floats.
constexpr double kHidden = -61440, kLowest = -32768, kSeesNothing = -49152;

// Multiples of 128 are buckets, as programs often pad to those. Other lengths go up to one of two
// in each doubling.
int64_t BucketOf(int64_t length) {
  if (length % 128 == 0) return length;
  const int64_t step = std::max<int64_t>(128, std::bit_floor<uint64_t>(length) / 2);
  return CeilDiv(length, step) * step;
}

Register Number(MapProgram& program, double value) { return program.Constant(value, kFloat32); }

// Builds the steps for a task whose operands have four dimensions. Without addresses, that gives
// the problem and the size of the scratch memory.
class Stager {
 public:
  Stager(const TunedOp& op, const Task& task, std::byte* scratch)
      : task_(task), scratch_(scratch), problem_{op} {
    for (int i = 0; i < 3; ++i) AddInput(task.inputs[i]);
    AddBias();
    AddLengths(query());
    AddLengths(key());
    std::holds_alternative<tuned::Attention>(op) ? AddForward() : AddBackward();
  }

  const Problem& problem() const { return problem_; }
  int64_t scratch_bytes() const { return scratch_.bytes(); }
  bool is_padded() const { return IsPadded(query()) || IsPadded(key()); }

  Steps Finish(std::shared_ptr<LibraryPlan> plan) && {
    std::byte* const workspace = scratch_.AddBytes(plan->workspace_bytes());
    before_.push_back(LibraryCall{std::move(plan), std::move(addresses_), workspace});
    std::ranges::move(after_, std::back_inserter(before_));
    return std::move(before_);
  }

 private:
  const Strided& query() const { return task_.inputs[0]; }
  const Strided& key() const { return task_.inputs[1]; }
  const Strided& mask() const { return task_.inputs[3]; }

  static int64_t LengthOf(const Strided& x) { return x.layout.shape[kPositions]; }
  static bool IsPadded(const Strided& x) { return BucketOf(LengthOf(x)) != LengthOf(x); }

  static bool CanStay(const Strided& x) {
    const Layout& layout = x.layout;
    for (int d = 0; d < 3; ++d) {
      if (layout.shape[d] > 1 && layout.strides[d] <= 0) return false;
    }
    return !IsPadded(x) && HasAlignedRows(x);
  }

  // cuDNN checks the stride of a dimension of size 1 too.
  static Strided WithPlainStrides(Strided x) {
    const int64_t extent = x.layout.end() - x.layout.begin();
    for (int d = 0; d < 2; ++d) {
      if (x.layout.shape[d] == 1) x.layout.strides[d] = extent;
    }
    return x;
  }

  Strided NewBucket(DType dtype, Dims shape) {
    shape[kPositions] = BucketOf(shape[kPositions]);
    return scratch_.Add(dtype, shape);
  }

  // Returns the part before the padding.
  Strided ZeroPadding(const Strided& bucket, int64_t length) {
    if (LengthOf(bucket) > length)
      before_.push_back(Filled(Narrowed(bucket, kPositions, length, LengthOf(bucket) - length), 0));
    return Narrowed(bucket, kPositions, 0, length);
  }

  void Give(std::vector<Region>& operands, const Strided& x) {
    operands.push_back(WithoutOffset(x));
    addresses_.push_back(x.base != nullptr ? AddressOrNull(x) : nullptr);
  }

  void AddInput(const Strided& x) {
    if (CanStay(x)) return Give(problem_.inputs, WithPlainStrides(x));
    const Strided bucket = NewBucket(x.dtype, x.layout.shape);
    before_.push_back(Copied(ZeroPadding(bucket, LengthOf(x)), x));
    Give(problem_.inputs, bucket);
  }

  // Returns where cuDNN leaves it.
  Strided AddOutput(const Strided& x) {
    const Strided place = CanStay(x) ? WithPlainStrides(x) : NewBucket(x.dtype, x.layout.shape);
    Give(problem_.outputs, place);
    return Narrowed(place, kPositions, 0, LengthOf(x));
  }

  void AddBias() {
    if (!mask().is_given()) return Give(problem_.inputs, {AbsentRegion()});
    Strided distinct = mask();
    for (int d = 0; d < 2; ++d) {
      if (distinct.layout.strides[d] == 0) distinct.layout.shape[d] = 1;
    }
    const Dims& shape = distinct.layout.shape;
    const Strided bias =
        NewBucket(query().dtype, {shape[0], shape[1], shape[2], BucketOf(shape[3])});
    if (is_padded()) before_.push_back(Filled(bias, 0));
    const Strided inside = Narrowed(Narrowed(bias, 2, 0, shape[2]), 3, 0, shape[3]);
    before_.push_back(Mapped(inside, {distinct}, [&](MapProgram& p, absl::Span<const Register> x) {
      if (distinct.dtype == kBool) return p.Emit(kWhere, {x[0], Number(p, 0), Number(p, kHidden)});
      return p.Emit(kWhere, {p.Emit(kEqual, {x[0], Number(p, -kInfinity)}), Number(p, kHidden),
                             p.Emit(kMaximum, {x[0], Number(p, kLowest)})});
    }));
    Give(problem_.inputs, bias);
  }

  void AddLengths(const Strided& x) {
    if (!is_padded()) return Give(problem_.inputs, {AbsentRegion()});
    const Strided lengths = scratch_.Add(kInt32, Dims{x.layout.shape[0], 1, 1, 1});
    before_.push_back(Filled(lengths, LengthOf(x)));
    Give(problem_.inputs, lengths);
  }

  Strided NewLogSumExp() {
    return NewBucket(kFloat32, Concatenated({Leading(query().layout.shape, 1), {1}}));
  }

  void AddForward() {
    const Strided &output = task_.outputs[0], &statistics = task_.outputs[1];
    const Strided computed = AddOutput(output), bucket = NewLogSumExp();
    Give(problem_.outputs, bucket);
    const Strided log_sum_exp = Narrowed(bucket, kPositions, 0, LengthOf(output));
    // `x`, or `otherwise` for a query that sees nothing.
    auto if_seeing = [&](MapProgram& p, Register total, Register x, double otherwise) {
      if (!mask().is_given()) return x;
      return p.Emit(kWhere,
                    {p.Emit(kLess, {total, Number(p, kSeesNothing)}), Number(p, otherwise), x});
    };
    if (mask().is_given()) {
      after_.push_back(Mapped(output, {log_sum_exp, computed},
                              [&](MapProgram& p, auto x) { return if_seeing(p, x[0], x[1], 0); }));
    } else if (!CanStay(output)) {
      after_.push_back(Copied(output, computed));
    }
    after_.push_back(
        Mapped(statistics, {log_sum_exp, Positions({{2}, {1}})}, [&](MapProgram& p, auto x) {
          return p.Emit(kWhere,
                        {p.Cast(x[1], kBool), Number(p, 0), if_seeing(p, x[0], x[0], -kInfinity)});
        }));
  }

  void AddBackward() {
    const Strided& statistics = task_.inputs[5];
    AddInput(task_.inputs[4]);
    // For a query that sees nothing, 0 makes every weight 0.
    const Strided bucket = NewLogSumExp();
    before_.push_back(Mapped(
        ZeroPadding(bucket, LengthOf(query())),
        {Narrowed(statistics, 3, 0, 1), Narrowed(statistics, 3, 1, 1)}, [](MapProgram& p, auto x) {
          const Register total = p.Emit(kAdd, {x[0], x[1]});
          return p.Emit(kWhere,
                        {p.Emit(kEqual, {total, Number(p, -kInfinity)}), Number(p, 0), total});
        }));
    Give(problem_.inputs, bucket);
    AddInput(task_.inputs[6]);
    for (const Strided& gradient : absl::MakeConstSpan(task_.outputs).first(3)) {
      const Strided computed = AddOutput(gradient);
      if (!CanStay(gradient)) after_.push_back(Copied(gradient, computed));
    }
  }

  const Task& task_;
  Scratch scratch_;
  Problem problem_;
  decltype(LibraryCall::operands) addresses_;
  Steps before_, after_;
};

bool Suits(const Task& task) {
  const Strided &query = task.inputs[0], &mask = task.inputs[3];
  const int64_t lanes = LanesOf(query.dtype);
  return IsFloat16(query.dtype) && query.layout.shape.back() % lanes == 0 &&
         task.inputs[2].layout.shape.back() % lanes == 0 && IsSmallEnough(task) &&
         (!mask.is_given() || mask.dtype == kBool || mask.dtype == query.dtype);
}

MaybePlan PlanByCudnn(const TunedOp& op, Route::Op kind, bool causal, const Task& task,
                      Libraries& libraries) {
  const size_t outputs = task.outputs.size();
  const std::optional<Task> heads = Suits(task) ? AsHeads(task, outputs) : std::nullopt;
  if (!heads) return nullptr;
  const Stager sketch(op, *heads, nullptr);
  if (std::ranges::any_of(sketch.problem().inputs,
                          [](const Region& x) { return x.layout.numel() > kMaxNarrowIndex; }))
    return nullptr;
  using enum Route::Masking;
  const Route route = {.op = kind,
                       .dtype = task.output().dtype,
                       .masking = task.inputs[3].is_given() ? kMask
                                  : causal                  ? kCausal
                                                            : kNone,
                       .padded = sketch.is_padded()};
  const std::shared_ptr<LibraryPlan> plan = libraries.PlanFor(sketch.problem(), route);
  if (!plan) return nullptr;
  auto expand = [op, outputs, plan](const Task& task, Workspace) {
    return Stager(op, *AsHeads(task, outputs), task.outputs.back().address()).Finish(plan);
  };
  return NewPlan(op, expand, sketch.scratch_bytes() + plan->workspace_bytes());
}

bool HasOneQuery(const Task& task) { return task.inputs[0].layout.shape.end()[-2] == 1; }

}  // namespace

MaybePlan PlanFor(const tuned::Attention& op, const Task& task, Libraries& libraries) {
  if (HasOneQuery(task)) return PlanDecoding(op, task);
  return PlanByCudnn(op, Route::Op::kAttention, op.causal, task, libraries);
}

MaybePlan PlanFor(const tuned::AttentionBackward& op, const Task& task, Libraries& libraries) {
  const Strided &output = task.inputs[4], &statistics = task.inputs[5], &grad = task.inputs[6];
  if (HasOneQuery(task) || output.dtype != task.output().dtype || grad.dtype != output.dtype ||
      statistics.dtype != kFloat32)
    return nullptr;
  // The statistics must be those of the bias that cuDNN gets, and not of the mask itself.
  if (task.inputs[3].is_given()) {
    const Task forward = {{}, {task.inputs.begin(), task.inputs.begin() + 4}, {output, statistics}};
    if (!PlanFor(tuned::Attention{op.scale, op.causal}, forward, libraries)) return nullptr;
  }
  return PlanByCudnn(op, Route::Op::kAttentionBackward, op.causal, task, libraries);
}

}  // namespace tensord::cuda
