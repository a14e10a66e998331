// Splits a call into a key, which selects a plan, and the words that fill the plan's blanks.
// `_signature.py` does the same in Python, and defines the order of the words.
#ifndef TENSORD_TORCH_CSRC_SIGNATURE_H_
#define TENSORD_TORCH_CSRC_SIGNATURE_H_

#include <ATen/core/Generator.h>
#include <ATen/core/function_schema.h>
#include <ATen/core/ivalue.h>
#include <c10/util/SmallVector.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "link.h"

namespace tensord::core {

using Words = c10::SmallVector<int64_t, 96>;
enum Word { kSiteWord, kSeedWord, kOffsetWord, kFirstArgumentWord };

// How much of a call a plan depends on. See `_lowerings/lowering.py`.
struct Traits {
  bool any_size = false;
  bool reads_numbers = false;
};

class Signature {
 public:
  Signature(const c10::FunctionSchema& schema, c10::ArrayRef<c10::IValue> arguments, Traits traits);

  // False for a call that Python must look at every time, such as one with a tensor on the CPU.
  bool is_plain() const { return is_plain_ && link_ != nullptr; }

  std::string_view key() const {
    return {reinterpret_cast<const char*>(key_.data()), key_.size() * sizeof(key_[0])};
  }
  Words& words() { return words_; }
  const std::shared_ptr<Link>& link() const { return link_; }
  c10::DeviceIndex device() const { return device_; }
  const std::optional<at::Generator>& generator() const { return generator_; }

 private:
  void Add(const c10::IValue& value, bool is_blank);
  void AddText(std::string_view text);
  void AddPlace();
  void AddNumber(const c10::Scalar& number, bool is_blank);
  void AddTensor(const at::Tensor& tensor);
  void AddHostTensor(const at::Tensor& tensor);
  void AddPattern(c10::IntArrayRef sizes, c10::IntArrayRef strides);

  const Traits traits_;
  bool is_plain_ = true, has_tensors_ = false;
  Words key_, words_;
  c10::SmallVector<int64_t, 16> distinct_sizes_ = {0, 1};
  std::shared_ptr<Link> link_;
  c10::DeviceIndex device_ = 0;
  std::optional<c10::DeviceIndex> named_device_;
  std::optional<at::Generator> generator_;
};

// Says whether this thread's writes are building a result. That is part of their keys.
void SetBuilding(bool building);

}  // namespace tensord::core

#endif  // TENSORD_TORCH_CSRC_SIGNATURE_H_
