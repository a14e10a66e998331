// The parser of a data folder's index and entries, on a good index with a few edits.
#include "server/store/index.h"

#include <array>

#include "absl/crc/crc32c.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "tests/fuzz/fuzz_input.h"

namespace tensord::server {
namespace {

constexpr std::array kWords = {"\n",    "[",    "{",       "]",   "}",
                               "\"",    ",",    "-1",      "0",   "9223372036854775807",
                               "1e999", "null", "\\u0000", "../", "[[[[[[[[[[[[[[[["};

// Without this, hardly any edit would get past the checksums.
std::string Resealed(std::string_view text) {
  std::string sealed;
  for (std::string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
    line.remove_prefix(std::min<size_t>(line.size(), 9));
    absl::StrAppendFormat(&sealed, "%08x %s\n", static_cast<uint32_t>(absl::ComputeCrc32c(line)),
                          line);
  }
  return sealed;
}

std::string Format(const std::vector<Resident>& residents) {
  std::string text = Resealed(absl::StrFormat(
      R"(00000000 {"format":"tensord-index","version":1,"entries":%d})", residents.size()));
  for (const Resident& resident : residents) text += FormatEntry(resident);
  return text;
}

std::string GoodIndex() {
  const Resident::Part weight = {"weight", DType::kFloat32, {2, 3}, "cpu"};
  const Resident::Part phase = {"phase", DType::kComplex128, {}, "cuda:0"};
  return Format(
      {{"model", "ann", true, false, {weight, phase}, {{"format", "pt"}}, std::string(32, 'a'), 7},
       {"one", "", false, true, {weight}, {}, std::string(32, 'b'), 8}});
}

void Try(fuzz::FuzzInput input) {
  std::string text = GoodIndex();
  do {
    input.Edit(text, kWords);
  } while (input.OneIn(2));
  const absl::StatusOr<Index> index = ParseIndex(input.OneIn(8) ? text : Resealed(text));
  if (!index.ok()) return;
  for (const Resident& resident : index->residents) {
    fuzz::Require(resident.file.find_first_of("./") == std::string::npos);
    fuzz::Require(resident.bytes() >= 0 && LayOut(resident).header.size() % 8 == 0);
  }
  const std::string rewritten = Format(index->residents);
  const absl::StatusOr<Index> again = ParseIndex(rewritten);
  fuzz::Require(again.ok() && again->damaged_lines.empty());
  fuzz::Require(Format(again->residents) == rewritten);
}

}  // namespace
}  // namespace tensord::server

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tensord::server::Try({data, size});
  return 0;
}
