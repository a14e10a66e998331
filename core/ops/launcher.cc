#include "core/ops/launcher.h"

#include <algorithm>
#include <memory>
#include <utility>

namespace tensord {
namespace {

// Products of many matrices or vectors with one matrix are a single product.
void FoldProducts(Launch& launch) {
  Task& task = launch.task;
  auto is_shared = [](const Layout& x) {
    return std::all_of(x.strides.begin(), x.strides.end() - 2,
                       [](int64_t stride) { return stride == 0; });
  };
  auto transposed = [](Layout x) {
    std::iter_swap(x.shape.end() - 1, x.shape.end() - 2);
    std::iter_swap(x.strides.end() - 1, x.strides.end() - 2);
    return x;
  };
  if (task.output().layout.numel() == 0) return;
  const bool swaps = !is_shared(task.inputs[1].layout) && task.output().layout.shape.back() == 1;
  const Layout many = swaps ? transposed(task.inputs[1].layout) : task.inputs[0].layout;
  const Layout one = swaps ? transposed(task.inputs[0].layout) : task.inputs[1].layout;
  const std::optional<Layout> rows =
      Reshaped(many, {many.numel() / many.shape.back(), many.shape.back()});
  if (!is_shared(one) || !rows || !MatrixOrderOf(*rows)) return;
  if (swaps) {
    std::swap(task.inputs[0], task.inputs[1]);
    std::swap(launch.reads[0], launch.reads[1]);
  }
  task.inputs[0].layout = *rows;
  task.inputs[1].layout = {{one.shape.end() - 2, one.shape.end()},
                           {one.strides.end() - 2, one.strides.end()},
                           one.offset};
  task.outputs[0].layout = ContiguousLayout({rows->shape[0], one.shape.back()});
}

void AddOperand(auto& operands, DType dtype, const Layout& layout, const VmapDims& own,
                const VmapDims& all) {
  // In place, because reading back a copy that was only just written stalls the processor.
  Strided& operand = operands.emplace_back();
  operand.dtype = dtype;
  if (all.empty()) {
    operand.layout = layout;
  } else {
    operand.layout = WithVmapDims(layout, dtype, own, all);
  }
}

}  // namespace

Expr Allocate(Context& context, Device& device, DType dtype, Layout layout) {
  VmapDims vmap_dims = context.vmap_dims;
  if (!vmap_dims.empty())
    TD_RETURN_IF_ERROR(CheckShape(WithVmapDims(layout, dtype, {}, vmap_dims).shape));
  int64_t bytes = layout.numel() * SizeOf(dtype);
  for (auto level = vmap_dims.rbegin(); level != vmap_dims.rend(); ++level)
    level->stride = std::exchange(bytes, bytes * level->size);
  TD_ASSIGN(std::shared_ptr<Storage> storage,
            context.scheduler.NewStorage(device, bytes, ExampleCount(vmap_dims)));
  return {context, Tensor(std::move(storage), dtype, std::move(layout), std::move(vmap_dims))};
}

Expr Allocate(Context& context, Device& device, DType dtype, const Dims& shape) {
  TD_RETURN_IF_ERROR(CheckShape(shape));
  return Allocate(context, device, dtype, ContiguousLayout(shape));
}

Launcher::Launcher(const Expr& output, const Layout& layout)
    : context_(output.context()), vmap_dims_(output->vmap_dims()) {
  AddOperand(launch_.task.outputs, output.dtype(), layout, vmap_dims_, vmap_dims_);
  launch_.writes.push_back(output->storage());
  launch_.origin = context_.origin;
  launch_.recurs = context_.in_program;
  const Storage& storage = *output->storage();
  // A program's launches are replayed on other storages, which need not be blank.
  launch_.preserves = storage.serial() < context_.preserved_below &&
                      (!storage.is_blank() || context_.in_program || context_.condition);
}

void Launcher::After(const Tensor& input) {
  const Dims& all = launch_.task.output().layout.shape;
  const Dims shape(all.begin() + std::ssize(vmap_dims_), all.end());
  const int index = Read(input, {shape, Dims(shape.size(), 0), input.layout().offset});
  program().Load(index, input.dtype());
}

void Launcher::Write(const Expr& output) {
  AddOperand(launch_.task.outputs, output.dtype(), output->layout(), vmap_dims_, vmap_dims_);
  launch_.writes.push_back(output->storage());
}

int Launcher::Read(const Tensor& input, const Layout& layout) {
  AddOperand(launch_.task.inputs, input.dtype(), layout, input.vmap_dims(), vmap_dims_);
  launch_.reads.push_back(input.storage());
  return static_cast<int>(launch_.reads.size()) - 1;
}

void Launcher::ReadNothing() {
  launch_.task.inputs.push_back({AbsentRegion()});
  launch_.reads.push_back(nullptr);
}

Register Launcher::Load(const Tensor& input, DType dtype) {
  if (input.is_number()) return program().Constant(input.number(), dtype);
  const auto shape =
      absl::MakeConstSpan(launch_.task.output().layout.shape).subspan(vmap_dims_.size());
  const int index = input.shape() == shape
                        ? Read(input, input.layout())
                        : Read(input, Broadcast(input.layout(), {shape.begin(), shape.end()}));
  return program().Cast(program().Load(index, input.dtype()), dtype);
}

Register Launcher::Position(const Layout& layout) {
  AddOperand(launch_.task.inputs, DType::kInt64, layout, {}, vmap_dims_);
  launch_.reads.push_back(nullptr);
  return program().Position(static_cast<int>(launch_.reads.size()) - 1);
}

void Launcher::Map() {
  if (launch_.task.output().layout.numel() > 0) context_.scheduler.Submit(std::move(launch_));
}

void Launcher::Reduce(Opcode combine, DimMask reduced) {
  auto& map = std::get<MapKernel>(launch_.task.kernel);
  map.combine = combine;
  map.reduced = reduced << vmap_dims_.size();
  Map();
}

void Launcher::Run(Kernel kernel) {
  if (auto* gather = std::get_if<GatherKernel>(&kernel)) gather->dim += std::ssize(vmap_dims_);
  if (auto* scatter = std::get_if<ScatterKernel>(&kernel)) scatter->dim += std::ssize(vmap_dims_);
  if (std::holds_alternative<MatmulKernel>(kernel) && !vmap_dims_.empty()) FoldProducts(launch_);
  launch_.task.kernel = std::move(kernel);
  Map();
}

absl::Status Launcher::RunWithScratch(Kernel kernel) {
  if (launch_.task.output().layout.numel() == 0) return absl::OkStatus();
  launch_.task.kernel = std::move(kernel);
  TD_ASSIGN(const int64_t bytes, launch_.writes[0]->device().ScratchBytes(launch_.task));
  TD_RETURN_IF_ERROR(AddScratch(bytes));
  Map();
  return absl::OkStatus();
}

absl::Status Launcher::RunPlan(std::shared_ptr<const KernelPlan> plan) {
  TD_RETURN_IF_ERROR(AddScratch(plan->scratch_bytes));
  Run(PlannedKernel{std::move(plan)});
  return absl::OkStatus();
}

absl::Status Launcher::AddScratch(int64_t bytes) {
  if (bytes == 0) return absl::OkStatus();
  const Override<VmapDims> once(context_.vmap_dims, {});
  const Expr scratch = Allocate(context_, launch_.writes[0]->device(), DType::kUInt8, Dims{bytes});
  TD_PROPAGATE(scratch);
  launch_.task.outputs.push_back({scratch->region()});
  launch_.writes.push_back(scratch->storage());
  return absl::OkStatus();
}

void CopyInto(const Expr& destination, const Layout& layout, const Tensor& source) {
  Launcher launcher(destination, layout);
  launcher.Load(source, destination.dtype());
  launcher.Map();
}

Expr Packed(const Expr& x, std::optional<DType> dtype) {
  TD_PROPAGATE(x);
  Expr copy = Allocate(x.context(), x->device(), dtype.value_or(x.dtype()), x.shape());
  if (copy.ok()) CopyInto(copy, copy->layout(), x.tensor());
  return copy;
}

Expr AsRows(const Expr& x, DType dtype) {
  TD_PROPAGATE(x);
  const bool suits =
      x.dtype() == dtype &&
      WithVmapDims(x->layout(), dtype, x->vmap_dims(), x.context().vmap_dims).IsContiguous();
  return suits ? x : Packed(x, dtype);
}

}  // namespace tensord
