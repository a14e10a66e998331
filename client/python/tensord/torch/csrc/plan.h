// The commands for every call with one signature. `_plan.py` makes them.
#ifndef TENSORD_TORCH_CSRC_PLAN_H_
#define TENSORD_TORCH_CSRC_PLAN_H_

#include <ATen/core/stack.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "python.h"
#include "signature.h"

namespace tensord::core {

class Plan {
 public:
  // Copies a `_plan.Plan`.
  explicit Plan(const py::handle& plan);

  // Sends the commands, and replaces the call's `count` arguments on the stack with its results.
  void Run(Signature& signature, size_t count, torch::jit::Stack& stack) const;

 private:
  // Bytes of the commands that are taken from the words.
  struct Patch {
    size_t offset, word, width;
  };
  // A constant plus some of the words.
  struct Size {
    int64_t constant;
    std::vector<size_t> terms;
  };
  // With neither `argument` nor `handle`, the result is None.
  struct Result {
    std::optional<size_t> argument;  // That the op returns, having written to it.
    std::optional<size_t> handle;    // Of a new tensor, counted from the call's first.
    c10::ScalarType dtype{};
    std::vector<Size> sizes;
    std::vector<size_t> order;  // The dimensions, from the innermost.
  };

  // Appends each new tensor's sizes and strides, and then the call's new handles.
  void DeriveWords(Words& words) const;
  py::bytes Fill(const Words& words) const;

  std::string commands_;
  std::vector<Patch> patches_;
  std::vector<Result> results_;
  size_t argument_words_, handles_;
  bool is_random_;
};

}  // namespace tensord::core

#endif  // TENSORD_TORCH_CSRC_PLAN_H_
