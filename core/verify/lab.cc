#include "core/verify/lab.h"

#include <vector>

#include "core/ops/copy/assign.h"
#include "core/ops/copy/placement.h"
#include "core/ops/elementwise/elementwise.h"
#include "core/ops/table.h"

namespace tensord::verify {

Expr Lab::Uniform(const Dims& shape) const {
  Device* const source = role_ == Role::kTimed ? &device_ : context_.scheduler.devices()[0];
  return Call("rand", {shape, {"device", source->name()}})[0] * 2 - 1;
}

Expr Lab::Place(const Expr& x, DType dtype) const {
  const Expr rounded = Cast(x, dtype);
  TD_PROPAGATE(rounded);
  if (role_ != Role::kReference) return ToDevice(rounded, device_);
  return IsInexact(dtype) ? Cast(rounded, IsComplex(dtype) ? DType::kComplex128 : DType::kFloat64)
                          : rounded;
}

Expr Lab::Integers(const Dims& shape, int64_t low, int64_t high, DType dtype) const {
  return Place(Minimum(Floor((Uniform(shape) + 1) / 2 * (high - low)) + low, high - 1), dtype);
}

Exprs Lab::Call(std::string_view op, std::initializer_list<Arg> args, int count) const {
  const absl::StatusOr<Results> results = [&]() -> absl::StatusOr<Results> {
    std::vector<Argument> arguments;
    for (const Arg& arg : args) {
      TD_RETURN_IF_ERROR(arg.value.status());
      arguments.push_back({arg.name, *arg.value});
    }
    TD_ASSIGN(const Op* const found, FindOp(op));
    return tensord::Call(context_, *found, arguments);
  }();
  Exprs wanted;
  for (int i = 0; i < count; ++i)
    wanted.push_back(results.ok() ? Expr(context_, (*results)[i]) : results.status());
  return wanted;
}

}  // namespace tensord::verify
