#include "core/program/replay_key.h"

#include "absl/container/flat_hash_map.h"
#include "core/autograd/tape.h"

namespace tensord {
namespace {

constexpr size_t kUsualWordsPerInput = 12;

}  // namespace

ReplayKey::ReplayKey(const Context& context, absl::Span<const Tensor> inputs,
                     absl::Span<const int64_t> numbers) {
  words_.reserve(2 + numbers.size() + inputs.size() * kUsualWordsPerInput);
  words_.insert(words_.end(), {context.allow_tf32, context.grad_enabled});
  words_.insert(words_.end(), numbers.begin(), numbers.end());
  absl::flat_hash_map<const Storage*, int64_t> storages(inputs.size());  // Numbered as they appear.
  for (const Tensor& input : inputs) {
    const Storage& storage = *input.storage();
    const Layout& layout = input.layout();
    const int64_t traits = layout.rank() << 16 | static_cast<int>(input.dtype()) << 8 |
                           storage.read_only() << 1 | RequiresGrad(input);
    const int64_t number = storages.try_emplace(&storage, storages.size()).first->second;
    words_.insert(words_.end(), {traits, number, reinterpret_cast<int64_t>(&storage.device()),
                                 storage.bytes(), layout.offset});
    words_.insert(words_.end(), layout.shape.begin(), layout.shape.end());
    words_.insert(words_.end(), layout.strides.begin(), layout.strides.end());
  }
}

}  // namespace tensord
