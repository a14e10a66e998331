#include "plan.h"

#include <c10/util/accumulate.h>
#include <c10/util/safe_numerics.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <tuple>
#include <utility>

#include "allocator.h"
#include "generator.h"

namespace tensord::core {
namespace {

static_assert(std::endian::native == std::endian::little,
              "words are copied to the wire as they are");

// Python counts its handles from 0, and never gets this far.
int64_t next_handle = int64_t{1} << 62;

}  // namespace

Plan::Plan(const py::handle& plan)
    : commands_(plan.attr("blank_commands")().cast<std::string>()),
      argument_words_(plan.attr("argument_words").cast<size_t>()),
      handles_(plan.attr("handles").cast<size_t>()),
      is_random_(plan.attr("is_random").cast<bool>()) {
  for (const py::handle patch : plan.attr("patches")()) {
    const auto [offset, word, width] = patch.cast<std::tuple<size_t, size_t, size_t>>();
    patches_.push_back({offset, word, width});
  }
  for (const py::handle planned : plan.attr("results")) {
    Result& result = results_.emplace_back();
    result.argument = planned.attr("argument").cast<std::optional<size_t>>();
    result.handle = planned.attr("handle").cast<std::optional<size_t>>();
    if (!result.handle) continue;
    result.dtype =
        static_cast<c10::ScalarType>(Callback<int>("scalar_type", planned.attr("dtype")));
    result.order = planned.attr("order").cast<std::vector<size_t>>();
    for (const py::handle size : planned.attr("sizes")) {
      auto [constant, terms] = size.cast<std::pair<int64_t, std::vector<size_t>>>();
      result.sizes.push_back({constant, std::move(terms)});
    }
  }
}

void Plan::DeriveWords(Words& words) const {
  for (const Result& result : results_) {
    const size_t first = words.size(), rank = result.sizes.size();
    words.resize(first + 2 * rank);
    int64_t stride = 1;
    for (const size_t d : result.order) {
      int64_t size = result.sizes[d].constant;
      for (const size_t term : result.sizes[d].terms) size += words[term];
      words[first + d] = size;
      words[first + rank + d] = stride;
      TORCH_CHECK(!c10::mul_overflows(stride, std::max<int64_t>(size, 1), &stride),
                  "the result would have more than 2^63 elements");
    }
  }
  for (size_t h = 0; h < handles_; ++h) words.push_back(next_handle++);
}

py::bytes Plan::Fill(const Words& words) const {
  py::bytes commands(commands_);
  char* data = PyBytes_AS_STRING(commands.ptr());
  for (const auto& [offset, word, width] : patches_) {
    // The usual width is spelled out, so that it takes one instruction.
    width == sizeof(int64_t) ? std::memcpy(data + offset, &words[word], sizeof(int64_t))
                             : std::memcpy(data + offset, &words[word], width);
  }
  return commands;
}

void Plan::Run(Signature& signature, size_t count, torch::jit::Stack& stack) const {
  Words& words = signature.words();
  TORCH_INTERNAL_ASSERT(words.size() == argument_words_);
  if (is_random_) {
    std::tie(words[kSeedWord], words[kOffsetWord]) =
        Draw(signature.generator() ? *signature.generator() : DefaultGenerator(signature.device()));
  }
  DeriveWords(words);
  const py::bytes commands = Fill(words);
  signature.link()->Append(commands);

  const size_t first = stack.size() - count;
  const int64_t *layout = words.begin() + argument_words_, *handles = words.end() - handles_;
  c10::SmallVector<at::Tensor, 4> tensors;
  for (const Result& result : results_) {
    at::Tensor& tensor = tensors.emplace_back();
    if (result.argument) tensor = stack[first + *result.argument].toTensor();
    if (!result.handle) continue;
    const size_t rank = result.sizes.size();
    const c10::IntArrayRef sizes(layout, rank), strides(layout + rank, rank);
    layout += 2 * rank;
    Buffer buffer = {signature.link(), static_cast<uint64_t>(handles[*result.handle]),
                     signature.device()};
    const size_t bytes = c10::multiply_integers(sizes) * c10::elementSize(result.dtype);
    tensor = TensorOn(Adopt(std::move(buffer), bytes), result.dtype, sizes, strides);
  }
  stack.resize(first);
  for (at::Tensor& tensor : tensors) stack.emplace_back(std::move(tensor));
  signature.link()->Attend(commands);
}

}  // namespace tensord::core
