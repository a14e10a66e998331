// The constants of a program that stand for numbers which come with each call, such as sizes.
#ifndef CORE_PROGRAM_PLACEHOLDERS_H_
#define CORE_PROGRAM_PLACEHOLDERS_H_

#include <cstddef>
#include <cstdint>

#include "absl/types/span.h"
#include "core/ops/invoke.h"

namespace tensord {

// The integer `first` + i stands for number i, and a float with its bits for a float with that
// number's. The client picks a range in which it needs no constant.
struct Placeholders {
  int64_t first = 0;
  size_t count = 0;
};

// Puts one call's numbers in their places. Ops check them as they do any others.
class Substitution {
 public:
  Substitution(int64_t first, absl::Span<const int64_t> numbers)
      : first_(first), numbers_(numbers) {}

  Value In(Value value) const;
  Region In(Region region) const;
  CallOptions In(CallOptions options) const;

 private:
  int64_t For(int64_t constant) const;
  void Fill(Dims& constants) const;

  const int64_t first_;
  const absl::Span<const int64_t> numbers_;
};

}  // namespace tensord

#endif  // CORE_PROGRAM_PLACEHOLDERS_H_
