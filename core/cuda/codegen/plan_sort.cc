// Plans a merge sort or, if few of each row are wanted, rounds of selection.
#include <algorithm>

#include "core/cuda/codegen/grid.h"
#include "core/cuda/codegen/plan.h"

namespace tensord::cuda {
namespace {

// As in kernels/select.cuh.
constexpr int64_t kPiece = 16 * kThreads, kMaxKept = kPiece / 4;

struct Rows {
  explicit Rows(const Task& task)
      : length(task.inputs[0].layout.shape.back()),
        count(task.inputs[0].layout.numel() / length),
        kept(task.output().layout.shape.back()) {}

  bool IsWorthSelecting() const {
    return kept <= kMaxKept && length > std::max<int64_t>(kThreads, 2 * kept);
  }
  // What a round of selection leaves of a row.
  int64_t Survivors(int64_t of) const { return of / kPiece * kept + std::min(kept, of % kPiece); }

  int64_t length, count, kept;
};

// Passes take turns in two buffers of indices, which two of keys follow.
class Buffers {
 public:
  explicit Buffers(const Task& task) : task_(task) {
    const Rows rows(task);
    elements_ = rows.count * (rows.IsWorthSelecting() ? rows.Survivors(rows.length) : rows.length);
  }

  int64_t bytes() const { return 2 * elements_ * (sizeof(int64_t) + key_bytes()); }

  // Adds a pass's keys and indices, and then the places for its results.
  void AddTo(KernelLaunch& launch, int64_t pass, bool is_last) const {
    pass == 0 ? launch.arguments.AddEach(task_.inputs[0].address(), nullptr)
              : launch.arguments.AddEach(Keys(pass - 1), Indices(pass - 1));
    is_last ? launch.arguments.AddEach(nullptr, task_.output().address())
            : launch.arguments.AddEach(Keys(pass), Indices(pass));
  }

 private:
  int64_t key_bytes() const { return SizeOf(task_.inputs[0].dtype); }
  std::byte* Indices(int64_t pass) const {
    return task_.outputs.back().address() + pass % 2 * elements_ * sizeof(int64_t);
  }
  std::byte* Keys(int64_t pass) const {
    return Indices(0) + elements_ * (2 * sizeof(int64_t) + pass % 2 * key_bytes());
  }

  const Task& task_;
  int64_t elements_;
};

Launches PlanSelection(const SortKernel& kernel, const Task& task) {
  const Rows rows(task);
  const DType dtype = task.inputs[0].dtype;
  const Variant variant = {
      .form = Form::kSelect,
      .dtype = dtype,
      .types = {{"Ordinal", SizeOf(dtype) > 4 ? DType::kUInt64 : DType::kUInt32}}};
  Launches launches;
  for (int64_t length = rows.length; length > rows.kept; length = rows.Survivors(length)) {
    KernelLaunch launch{variant, Blocks(rows.count * CeilDiv(length, kPiece), 1)};
    Buffers(task).AddTo(launch, std::ssize(launches), length <= kPiece);
    launch.arguments.AddEach(rows.count, length, rows.Survivors(length),
                             static_cast<int>(rows.kept), kernel.descending);
    launches.push_back(std::move(launch));
  }
  return launches;
}

Launches PlanMerges(const SortKernel& kernel, const Task& task) {
  const Rows rows(task);
  const int64_t count = rows.count * rows.length;
  const Variant variant = {.form = Form::kSort,
                           .dtype = task.inputs[0].dtype,
                           .wide_index = count > kMaxNarrowIndex / 2};
  Launches launches;
  for (int64_t run = 1; launches.empty() || run < rows.length; run *= 2) {
    const bool is_last = 2 * run >= rows.length;
    KernelLaunch launch{variant, Blocks(count, kThreads)};
    Buffers(task).AddTo(launch, std::ssize(launches), is_last);
    AddIndices(launch, {count, rows.length, run, is_last ? rows.kept : rows.length});
    launch.arguments.Add(kernel.descending);
    launches.push_back(std::move(launch));
  }
  return launches;
}

}  // namespace

int64_t ScratchBytes(const SortKernel& /*kernel*/, const Task& task) {
  return Buffers(task).bytes();
}

Launches Plan(const SortKernel& kernel, const Task& task, Workspace /*workspace*/) {
  return Rows(task).IsWorthSelecting() ? PlanSelection(kernel, task) : PlanMerges(kernel, task);
}

}  // namespace tensord::cuda
