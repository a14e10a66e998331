#include "core/program/placeholders.h"

#include <bit>
#include <optional>
#include <utility>
#include <variant>

namespace tensord {

Value Substitution::In(Value value) const {
  if (Dims* constants = std::get_if<Dims>(&value)) Fill(*constants);
  if (Scalar* x = std::get_if<Scalar>(&value)) {
    if (x->kind() == Kind::kInteger) *x = For(x->As<int64_t>());
    if (x->kind() == Kind::kFloat)
      *x = std::bit_cast<double>(For(std::bit_cast<int64_t>(x->As<double>())));
  }
  return value;
}

Region Substitution::In(Region region) const {
  Fill(region.layout.shape);
  Fill(region.layout.strides);
  region.layout.offset = For(region.layout.offset);
  return region;
}

CallOptions Substitution::In(CallOptions options) const {
  for (std::optional<Region>& region : options.layouts) {
    if (region) region = In(*std::move(region));
  }
  return options;
}

int64_t Substitution::For(int64_t constant) const {
  const uint64_t place = static_cast<uint64_t>(constant) - static_cast<uint64_t>(first_);
  return place < numbers_.size() ? numbers_[place] : constant;
}

void Substitution::Fill(Dims& constants) const {
  for (int64_t& constant : constants) constant = For(constant);
}

}  // namespace tensord
