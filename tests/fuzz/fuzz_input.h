#ifndef TESTS_FUZZ_FUZZ_INPUT_H_
#define TESTS_FUZZ_FUZZ_INPUT_H_

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <iterator>
#include <source_location>
#include <string>

#include "absl/types/span.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

namespace tensord::fuzz {

inline void Require(bool holds, std::source_location at = std::source_location::current()) {
  if (holds) return;
  std::fprintf(stderr, "%s:%u: a requirement has failed\n", at.file_name(), at.line());
  std::abort();
}

// Turns a fuzzer's input into choices. When that is used up, each choice is the first.
class FuzzInput {
 public:
  FuzzInput(const uint8_t* data, size_t size) : bytes_(data, size) {}

  bool empty() const { return bytes_.empty(); }

  int Below(size_t count) {
    size_t value = 0;
    for (size_t range = 1; range < count && !empty(); range <<= 8) {
      value = value << 8 | bytes_.front();
      bytes_.remove_prefix(1);
    }
    return static_cast<int>(value % count);
  }

  bool OneIn(int count) { return Below(count) == count - 1; }

  auto Among(const auto& choices) { return choices[Below(std::size(choices))]; }

  std::string Bytes(size_t count) {
    std::string bytes(count, '\0');
    for (char& byte : bytes) byte = static_cast<char>(Below(256));
    return bytes;
  }

  // Replaces a few stretches of `text` with noise, with one of `words`, or with another stretch.
  void Edit(std::string& text, const auto& words) {
    for (int edits = Below(6); edits > 0; --edits) {
      const size_t at = Below(text.size() + 1), length = Below(8);
      if (OneIn(3)) {
        text.replace(at, length, Bytes(Below(8)));
      } else if (OneIn(2)) {
        text.replace(at, length, Among(words));
      } else {
        const size_t from = Below(text.size() + 1);
        text.replace(at, length, text.substr(from, Below(256)));
      }
    }
  }

 private:
  absl::Span<const uint8_t> bytes_;
};

}  // namespace tensord::fuzz

#endif  // TESTS_FUZZ_FUZZ_INPUT_H_
