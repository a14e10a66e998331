#ifndef CORE_PROGRAM_REPLAY_KEY_H_
#define CORE_PROGRAM_REPLAY_KEY_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "core/ops/context.h"

namespace tensord {

// All that an op can see of a call of a program without reading an element. Two runs with one key
// pass the same checks and make the same launches.
class ReplayKey {
 public:
  ReplayKey(const Context& context, absl::Span<const Tensor> inputs,
            absl::Span<const int64_t> numbers);

  std::string_view bytes() const {
    return {reinterpret_cast<const char*>(words_.data()), words_.size() * sizeof(words_[0])};
  }

 private:
  std::vector<int64_t> words_;
};

}  // namespace tensord

#endif  // CORE_PROGRAM_REPLAY_KEY_H_
