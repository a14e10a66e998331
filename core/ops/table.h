// The table of all ops, and the call of one by name.
#ifndef CORE_OPS_TABLE_H_
#define CORE_OPS_TABLE_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/ops/op.h"

namespace tensord {

// In the order of the wire's Role, which documents them. Only Invoke heeds them.
enum class Role { kPlain, kDifferentiated, kCotangent };

struct Argument {
  std::string_view name;  // Empty if it goes by position.
  Value value;
  Role role = Role::kPlain;
};

absl::Span<const Op> AllOps();
absl::StatusOr<const Op*> FindOp(std::string_view name);

// An empty name means the CPU, and "cuda" the first GPU.
absl::StatusOr<Device*> FindDevice(const Context& context, std::string_view name);

// Checks the arguments against the op's parameters, and runs it. If that fails, nothing has
// changed.
absl::StatusOr<Results> Call(Context& context, const Op& op, absl::Span<const Argument> arguments);

}  // namespace tensord

#endif  // CORE_OPS_TABLE_H_
