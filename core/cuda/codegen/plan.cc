#include "core/cuda/codegen/plan.h"

#include <algorithm>
#include <array>
#include <bit>
#include <optional>
#include <utility>

#include "core/cuda/codegen/grid.h"
#include "core/device/loop_nest.h"

namespace tensord::cuda {
namespace {

// Below this, a launch costs more than its accesses, so one general kernel serves all layouts.
constexpr int64_t kTunedElements = 4096;
constexpr int kTileSide = 32;
// More tiles of complex128 would not fit in a block's shared memory.
constexpr int kMaxStaged = 2;
// A thread of a reduction loads up to this much before it uses any.
constexpr int64_t kBytesAhead = 128;
// Few threads add up the shares of a reduction down columns.
constexpr int64_t kMaxSharesDown = 512;

// A kernel has few parameters.
constexpr size_t kFaultsPerLaunch = 64;

int64_t Count(const LoopNest& axes) {
  int64_t count = 1;
  for (const Axis& axis : axes) count *= axis.size;
  return count;
}

// Adds the struct Axes of kernels/common.cuh.
void AddAxes(KernelLaunch& launch, const LoopNest& axes) {
  const size_t room = launch.variant.max_axes, operands = launch.variant.inputs.size() + 1;
  auto add = [&]<typename Index>(Index) {
    absl::InlinedVector<Index, 32> fields(2 + room * (1 + operands));
    fields[0] = Count(axes);
    fields[1] = axes.size();
    for (size_t a = 0; a < axes.size(); ++a) {
      fields[2 + a] = axes[a].size;
      std::ranges::copy(axes[a].strides, &fields[2 + room + a * operands]);
    }
    launch.arguments.Add(fields.data(), fields.size() * sizeof(Index));
  };
  launch.variant.wide_index ? add(uint64_t{}) : add(uint32_t{});
}

// Sets what depends on the size of the loops.
void Fit(Variant& variant, const LoopNest& axes) {
  variant.max_axes = std::max<size_t>(4, axes.size());
  variant.wide_index = Count(axes) > kMaxNarrowIndex;
  for (size_t i = 0; i <= variant.inputs.size(); ++i) {
    int64_t reach = 0;
    for (const Axis& axis : axes) {
      reach += (axis.size - 1) * axis.strides[i];
      variant.wide_index |= axis.strides[i] < 0;  // Offsets must then wrap around as addresses do.
    }
    variant.wide_index |= reach > kMaxNarrowIndex;
  }
}

// Plans the launches of one program. The output is its last operand.
class ProgramPlanner {
 public:
  ProgramPlanner(const MapProgram& program, absl::Span<const Strided> inputs,
                 absl::Span<const Strided> outputs, Fault* fault)
      : operands_(inputs.begin(), inputs.end()),
        fault_(fault),
        variant_{.dtype = outputs[0].dtype, .program = program} {
    const auto sides = outputs.subspan(1, program.side_results().size());
    operands_.insert(operands_.end(), sides.begin(), sides.end());
    operands_.push_back(outputs[0]);
    for (const Strided& input : inputs) {
      variant_.inputs.push_back(input.base == nullptr ? Access::kPosition : Access::kPack);
    }
    variant_.inputs.resize(operands_.size() - 1, Access::kStore);
  }

  void Guard(std::byte* verdict) {
    verdict_ = verdict;
    variant_.is_guarded = true;
  }

  LoopNest Loops(DimMask reduced) const {
    absl::InlinedVector<const Layout*, 4> layouts;
    for (const Strided& operand : operands_) layouts.push_back(&operand.layout);
    // Without a reduction, the output decides the order, as scattered writes cost most.
    if (reduced == 0) std::ranges::rotate(layouts, layouts.end() - 1);
    LoopNest axes = PlanLoops(layouts, reduced);
    for (Axis& axis : axes) {
      if (reduced == 0) std::ranges::rotate(axis.strides, axis.strides.begin() + 1);
    }
    return axes;
  }

  void Map(LoopNest axes, Launches& launches) {
    Fit(variant_, axes);
    if (Count(axes) >= kTunedElements && Transpose(axes, launches)) return;
    ProgramPlanner tail = *this;
    const int64_t left = UsePacks(axes, /*of_output=*/true);
    KernelLaunch& launch = Start(Form::kMap, launches);
    launch.blocks = Blocks(Count(axes), kThreads);
    AddAxes(launch, axes);
    if (left == 0) return;
    // Only a single loop is ever left with a tail.
    for (size_t i = 0; i < operands_.size(); ++i) {
      tail.operands_[i].layout.offset += axes[0].size * axes[0].strides[i];
      axes[0].strides[i] /= variant_.lanes;
    }
    axes[0].size = left;
    tail.Map(std::move(axes), launches);
  }

  void Reduce(LoopNest axes, Opcode combine, Workspace workspace, Launches& launches) {
    Fit(variant_, axes);
    variant_.combine = combine;
    const bool along_memory = !axes.empty() && axes[0].reduced;
    UsePacks(axes, /*of_output=*/false);
    const int each = along_memory ? 1 : variant_.lanes;  // Results of a thread.
    LoopNest kept, reduced;
    for (Axis& axis : axes) (axis.reduced ? reduced : kept).push_back(std::move(axis));
    variant_.settings = {
        {"kRank", static_cast<int>(reduced.size())}, {"kAhead", StepsAhead()}, {"kDown", each > 1}};
    const int64_t results = Count(kept), length = Count(reduced);
    // Across memory, a warp's worth of adjacent threads take adjacent results.
    const int widest =
        along_memory ? kThreads : kThreads / TeamWidth(std::min<int64_t>(results, 32));
    const int width = std::min(widest, TeamWidth(CeilDiv(length, 4))), teams = kThreads / width;
    const uint32_t blocks = Blocks(results, teams);
    const int64_t room =
        workspace.scratch == nullptr ? 1 : kScratchBytes / SizeOf(variant_.dtype) / results / each;
    const int64_t shares =
        std::max<int64_t>(1, std::min({kWantedBlocks / blocks, length / (16 * width), room,
                                       along_memory ? kWantedBlocks : kMaxSharesDown}));

    // With several shares, results go to the scratch memory, share after share.
    const Strided output = operands_.back();
    LoopNest again;
    if (shares > 1) {
      operands_.back() = {{output.dtype}, workspace.scratch};
      for (Axis& axis : kept) {
        const int64_t stride = Count(again), lanes = again.empty() ? each : 1;
        again.push_back({axis.size * lanes,
                         {stride, std::exchange(axis.strides.back(), stride * lanes) / lanes}});
      }
      again.push_back({shares, {results * each, 0}, /*reduced=*/true});
    }
    KernelLaunch& launch = Start(Form::kReduce, launches);
    launch.blocks = blocks;
    launch.shares = shares;
    AddAxes(launch, kept);
    AddAxes(launch, reduced);
    launch.arguments.Add(width);
    launch.arguments.Add(along_memory ? 1 : teams);
    launch.arguments.Add(workspace.stop);
    if (shares == 1) return;
    MapProgram load;
    load.Load(0, output.dtype);
    ProgramPlanner(load, {operands_.back()}, {output}, nullptr)
        .Reduce(std::move(again), combine, {nullptr, workspace.stop}, launches);
  }

 private:
  int StepsAhead() const {
    int64_t bytes = 1;
    for (size_t i = 0; i < variant_.inputs.size(); ++i) {
      if (variant_.inputs[i] != Access::kStore)
        bytes +=
            SizeOf(operands_[i].dtype) * (variant_.inputs[i] == Access::kPack ? variant_.lanes : 1);
    }
    return std::bit_floor<uint64_t>(std::clamp<int64_t>((kBytesAhead + 1) / bytes, 1, 4));
  }

  // Makes each step of the innermost loop cover several elements, if every operand allows that.
  // Returns how many the loop then leaves over.
  //
  // The widest operand moves 16 bytes a step, or 32 so that a 16-bit one moves 16. The order of a
  // float sum must not depend on what is fused with it, so there the result's dtype alone decides.
  int64_t UsePacks(LoopNest& axes, bool of_output) {
    if (Count(axes) < kTunedElements) return 0;
    int64_t largest = 1;
    bool has_narrow = !of_output;
    for (size_t i = 0; i < operands_.size(); ++i) {
      const DType dtype = operands_[i].dtype;
      if (i < variant_.inputs.size() || of_output || IsInexact(dtype))
        largest = std::max(largest, SizeOf(dtype));
      has_narrow |= SizeOf(dtype) <= 2;
    }
    for (int64_t lanes = largest == 4 && has_narrow ? 8 : 16 / largest; lanes * largest >= 16;
         lanes /= 2) {
      if (const std::optional<int64_t> left = TryPacks(axes, lanes, of_output)) return *left;
    }
    return 0;
  }

  std::optional<int64_t> TryPacks(LoopNest& axes, int64_t lanes, bool of_output) {
    const size_t inputs = variant_.inputs.size(), packed = inputs + of_output;
    const int64_t left = axes[0].size % lanes;
    if (left != 0 && (axes.size() > 1 || !of_output)) return std::nullopt;
    for (size_t i = 0; i < packed; ++i) {
      const int64_t stride = axes[0].strides[i];
      if (stride == 0 && i < inputs) continue;
      auto misaligned = [&](const Axis& axis) { return axis.strides[i] % lanes != 0; };
      if (stride != 1 || operands_[i].base == nullptr || operands_[i].layout.offset % lanes != 0 ||
          std::any_of(axes.begin() + 1, axes.end(), misaligned)) {
        return std::nullopt;
      }
    }
    for (size_t i = 0; i < inputs; ++i) {
      if (axes[0].strides[i] == 0 && variant_.inputs[i] == Access::kPack)
        variant_.inputs[i] = Access::kSplat;
    }
    variant_.lanes = lanes;
    axes[0].size /= lanes;
    for (int64_t& stride : axes[0].strides) stride *= lanes;
    return left;
  }

  // Plans a tiled kernel if an input is adjacent along another loop than the innermost.
  bool Transpose(LoopNest axes, Launches& launches) {
    auto runs_along = [&](size_t input, const Axis& axis) {
      return variant_.inputs[input] == Access::kPack && axes[0].strides[input] > 1 &&
             axis.strides[input] == 1;
    };
    for (size_t a = 1; a < axes.size(); ++a) {
      if (std::min(axes[0].size, axes[a].size) < kTileSide / 2) continue;
      int staged = 0;
      for (size_t i = 0; i < variant_.inputs.size() && staged < kMaxStaged; ++i) {
        if (!runs_along(i, axes[a])) continue;
        variant_.inputs[i] = Access::kStaged;
        ++staged;
      }
      if (staged == 0) continue;
      const LoopNest plane = {axes[0], axes[a]};
      axes.erase(axes.begin() + a);
      axes.erase(axes.begin());
      KernelLaunch& launch = Start(Form::kTranspose, launches);
      launch.blocks = Blocks(
          CeilDiv(plane[0].size, kTileSide) * CeilDiv(plane[1].size, kTileSide) * Count(axes), 1);
      AddAxes(launch, plane);
      AddAxes(launch, axes);
      return true;
    }
    return false;
  }

  // Adds a launch, with the arguments that all forms begin with.
  KernelLaunch& Start(Form form, Launches& launches) {
    variant_.form = form;
    KernelLaunch& launch = launches.emplace_back(KernelLaunch{variant_});
    if (variant_.is_guarded) launch.arguments.Add(verdict_);
    const MapProgram& program = variant_.program;
    for (const Instruction& instruction : program.instructions()) {
      if (instruction.opcode != Opcode::kConstant) continue;
      VisitStoredType(instruction.dtype, [&]<typename T>(T) {
        launch.arguments.Add(program.constants()[instruction.args[0]].As<T>());
      });
    }
    for (const Strided& operand : operands_) {
      operand.base == nullptr ? launch.arguments.Add(operand.layout.offset)
                              : launch.arguments.Add(operand.address());
    }
    launch.arguments.Add(fault_);
    return launch;
  }

  absl::InlinedVector<Strided, 3> operands_;
  Fault* fault_;
  std::byte* verdict_ = nullptr;
  Variant variant_;
};

Launches PlanIndexed(Form form, const Task& task, IndexedDim along, Opcode combine,
                     Workspace workspace) {
  Strided source = task.inputs[1], output = task.output();
  const int64_t stride =
      std::exchange((form == Form::kGather ? source : output).layout.strides[along.dim], 0);
  const LoopNest axes = PlanLoops({&task.inputs[0].layout, &source.layout, &output.layout});
  KernelLaunch launch{{.form = form,
                       .dtype = output.dtype,
                       .combine = combine,
                       .inputs = {Access::kPack, Access::kPack}}};
  Fit(launch.variant, axes);
  launch.blocks = Blocks(Count(axes), kThreads);
  launch.variant.is_guarded = !task.guards.empty();
  if (launch.variant.is_guarded) launch.arguments.Add(workspace.verdict());
  for (const Strided* operand : {&task.inputs[0], &task.inputs[1], &task.output()})
    launch.arguments.Add(operand->address());
  launch.arguments.Add(task.fault.get());
  AddAxes(launch, axes);
  launch.arguments.Add(along.wraps ? -along.bound : 0);
  launch.arguments.Add(along.bound);
  launch.arguments.Add(stride);
  return {std::move(launch)};
}

}  // namespace

Launches Plan(const MapKernel& kernel, const Task& task, Workspace workspace) {
  ProgramPlanner planner(kernel.program, task.inputs, task.outputs, task.fault.get());
  if (!task.guards.empty()) planner.Guard(workspace.verdict());
  Launches launches;
  if (kernel.combine) {
    planner.Reduce(planner.Loops(kernel.reduced), *kernel.combine, workspace, launches);
  } else {
    planner.Map(planner.Loops(0), launches);
  }
  return launches;
}

Launches Plan(const GatherKernel& kernel, const Task& task, Workspace workspace) {
  return PlanIndexed(Form::kGather, task, kernel, Opcode::kLoad, workspace);
}

Launches Plan(const ScatterKernel& kernel, const Task& task, Workspace workspace) {
  return PlanIndexed(Form::kScatter, task, kernel, kernel.combine.value_or(Opcode::kLoad),
                     workspace);
}

Launches Plan(const ClockKernel& /*kernel*/, const Task& task, Workspace /*workspace*/) {
  KernelLaunch launch{{.form = Form::kClock, .dtype = DType::kInt64}};
  launch.arguments.Add(task.output().address());
  return {std::move(launch)};
}

Launches PlanVerdict(Faults guards, Workspace workspace) {
  Launches launches;
  for (size_t first = 0; first < guards.size(); first += kFaultsPerLaunch) {
    const Faults part = guards.subspan(first, kFaultsPerLaunch);
    std::array<Fault*, kFaultsPerLaunch> each = {};
    std::ranges::transform(part, each.begin(), &std::shared_ptr<Fault>::get);
    launches.push_back({{.form = Form::kVerdict,
                         .dtype = DType::kInt64,
                         .settings = {{"kGuards", kFaultsPerLaunch}}}});
    launches.back().arguments.AddEach(workspace.verdict(), each, static_cast<int>(part.size()),
                                      int{first == 0});
  }
  return launches;
}

Launches PlanRelay(Faults from, Faults to, bool lowers) {
  Launches launches;
  for (size_t first = 0; first < to.size(); first += kFaultsPerLaunch) {
    const size_t count = std::min(kFaultsPerLaunch, to.size() - first);
    std::array<std::array<Fault*, 2>, kFaultsPerLaunch> relays = {};
    for (size_t i = 0; i < count; ++i) relays[i] = {from[first + i].get(), to[first + i].get()};
    launches.push_back({{.form = Form::kRelayFaults,
                         .dtype = DType::kInt64,
                         .settings = {{"kRelays", kFaultsPerLaunch}}}});
    launches.back().arguments.AddEach(relays, static_cast<int>(count), int{lowers});
  }
  return launches;
}

Launches Plan(const MatmulKernel& /*kernel*/, const Task& task, Workspace workspace) {
  const Layout &a = task.inputs[0].layout, &b = task.inputs[1].layout, &c = task.output().layout;
  const int row = c.rank() - 2, col = row + 1;
  Layout left = a, right = b;
  left.shape = right.shape = c.shape;
  left.strides[col] = right.strides[row] = 0;
  LoopNest axes = PlanLoops({&left, &right, &c});
  axes.push_back({a.shape[col], {a.strides[col], b.strides[row], 0}, /*reduced=*/true});
  MapProgram product;
  product.Emit(Opcode::kMul,
               {product.Load(0, task.output().dtype), product.Load(1, task.output().dtype)});
  Launches launches;
  ProgramPlanner(product, task.inputs, task.outputs, nullptr)
      .Reduce(std::move(axes), Opcode::kAdd, workspace, launches);
  return launches;
}

}  // namespace tensord::cuda
