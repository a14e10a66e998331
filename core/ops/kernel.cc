#include "core/ops/kernel.h"

#include <memory>
#include <utility>

namespace tensord {

Expr Allocate(Context& context, Device& device, DType dtype, Layout layout) {
  TD_ASSIGN(std::shared_ptr<Storage> storage,
            context.scheduler.NewStorage(device, layout.numel() * SizeOf(dtype)));
  return {context, Tensor(std::move(storage), dtype, std::move(layout))};
}

Expr Allocate(Context& context, Device& device, DType dtype, const Dims& shape) {
  TD_RETURN_IF_ERROR(CheckShape(shape));
  return Allocate(context, device, dtype, ContiguousLayout(shape));
}

Launcher::Launcher(const Expr& output, Layout layout) : context_(output.context()) {
  launch_.task.outputs.push_back({{output.dtype(), std::move(layout)}});
  launch_.writes.push_back(output->storage());
  launch_.origin = context_.origin;
}

void Launcher::Write(const Expr& output) {
  launch_.task.outputs.push_back({output->region()});
  launch_.writes.push_back(output->storage());
}

int Launcher::Read(const Tensor& input, Layout layout) {
  launch_.task.inputs.push_back({{input.dtype(), std::move(layout)}});
  launch_.reads.push_back(input.storage());
  return static_cast<int>(launch_.reads.size()) - 1;
}

Register Launcher::Load(const Tensor& input, DType dtype) {
  if (input.is_number()) return program().Constant(input.number(), dtype);
  const int index = Read(input, Broadcast(input.layout(), launch_.task.output().layout.shape));
  return program().Cast(program().Load(index, input.dtype()), dtype);
}

Register Launcher::Position(Layout layout) {
  launch_.task.inputs.push_back({{DType::kInt64, std::move(layout)}});
  launch_.reads.push_back(nullptr);
  return program().Position(static_cast<int>(launch_.reads.size()) - 1);
}

void Launcher::Map() {
  if (launch_.task.output().layout.numel() > 0) context_.scheduler.Submit(std::move(launch_));
}

void Launcher::Reduce(Opcode combine, DimMask reduced) {
  auto& map = std::get<MapKernel>(launch_.task.kernel);
  map.combine = combine;
  map.reduced = reduced;
  Map();
}

void Launcher::Run(Kernel kernel) {
  launch_.task.kernel = std::move(kernel);
  Map();
}

absl::Status Launcher::RunWithScratch(Kernel kernel) {
  if (launch_.task.output().layout.numel() == 0) return absl::OkStatus();
  launch_.task.kernel = std::move(kernel);
  Device& device = launch_.writes[0]->device();
  TD_ASSIGN(const int64_t bytes, device.ScratchBytes(launch_.task));
  if (bytes > 0) {
    const Expr scratch = Allocate(context_, device, DType::kUInt8, Dims{bytes});
    TD_CHECK(scratch);
    Write(scratch);
  }
  Map();
  return absl::OkStatus();
}

void CopyInto(const Expr& destination, Layout layout, const Tensor& source) {
  Launcher launcher(destination, std::move(layout));
  launcher.Load(source, destination.dtype());
  launcher.Map();
}

Expr Packed(const Expr& x, std::optional<DType> dtype) {
  TD_CHECK(x);
  Expr copy = Allocate(x.context(), x->device(), dtype.value_or(x.dtype()), x.shape());
  if (copy.ok()) CopyInto(copy, copy->layout(), x.tensor());
  return copy;
}

Expr AsRows(const Expr& x, DType dtype) {
  return x.ok() && x.dtype() == dtype && x->layout().IsContiguous() ? x : Packed(x, dtype);
}

}  // namespace tensord
