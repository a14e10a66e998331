#include "server/store/index.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/crc/crc32c.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "nlohmann/json.hpp"

namespace tensord::server {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kFormat = "tensord-index";
// In version 1 the entries follow in the index itself, and have no metadata.
constexpr int kVersion = 2, kOldestVersion = 1;
constexpr size_t kChecksumDigits = 8, kFileDigits = 32;

// safetensors has no complex128, so that is stored as pairs of float64.
constexpr std::array<std::string_view, kDTypeCount> kCodes = {
    "BOOL", "I8",   "I16", "I32", "I64", "U8",  "U16",     "U32",    "U64",
    "F16",  "BF16", "F32", "F64", "C64", "F64", "F8_E4M3", "F8_E5M2"};

std::string Dump(const Json& value) {
  return value.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

std::string Checksummed(std::string_view text) {
  return absl::StrFormat("%08x %s", static_cast<uint32_t>(absl::ComputeCrc32c(text)), text);
}

// Discarded, if the line is damaged.
Json Verified(std::string_view line) {
  const std::string_view text = line.substr(std::min(line.size(), kChecksumDigits + 1));
  return Json::parse(line == Checksummed(text) ? text : "", nullptr, /*allow_exceptions=*/false);
}

Json ShapeOf(const Resident::Part& part) {
  return std::vector<int64_t>(part.shape.begin(), part.shape.end());
}

Json Encode(const Resident& resident) {
  Json tensors = Json::array();
  for (const Resident::Part& part : resident.parts) {
    tensors.push_back({{"key", part.key},
                       {"dtype", InfoOf(part.dtype).name},
                       {"shape", ShapeOf(part)},
                       {"device", part.device}});
  }
  return {{"name", resident.name},        {"owner", resident.owner},
          {"public", resident.is_public}, {"lone", resident.is_lone},
          {"file", resident.file},        {"crc32c", resident.checksum},
          {"tensors", tensors},           {"metadata", resident.metadata}};
}

// Throws if a field is missing or of the wrong type.
std::optional<Resident> Decode(const Json& entry) {
  Resident resident = {.name = entry.at("name"),
                       .owner = entry.at("owner"),
                       .is_public = entry.at("public"),
                       .is_lone = entry.at("lone"),
                       .file = entry.at("file")};
  if (!entry.at("crc32c").is_number_unsigned()) return std::nullopt;
  resident.checksum = entry.at("crc32c");
  if (entry.contains("metadata")) entry.at("metadata").get_to(resident.metadata);
  for (const Json& tensor : entry.at("tensors")) {
    const auto* info =
        std::ranges::find(kDTypes, tensor.at("dtype").get<std::string>(), &DTypeInfo::name);
    if (info == kDTypes.end()) return std::nullopt;
    Resident::Part& part = resident.parts.emplace_back(Resident::Part{
        tensor.at("key"), static_cast<DType>(info - kDTypes.begin()), {}, tensor.at("device")});
    for (const Json& size : tensor.at("shape")) {
      if (!size.is_number_integer()) return std::nullopt;
      part.shape.push_back(size);
    }
  }
  const bool names_no_path = resident.file.size() == kFileDigits &&
                             std::ranges::all_of(resident.file, absl::ascii_isxdigit);
  if (!names_no_path || !resident.Validate().ok()) return std::nullopt;
  return resident;
}

}  // namespace

std::string FormatEntry(const Resident& resident) {
  return Checksummed(Dump(Encode(resident))) + "\n";
}

std::optional<Resident> ParseEntry(std::string_view line) {
  try {
    return Decode(Verified(absl::StripSuffix(line, "\n")));
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

std::string FormatIndex() {
  return Checksummed(Dump({{"format", kFormat}, {"version", kVersion}, {"entries", 0}})) + "\n";
}

absl::StatusOr<Index> ParseIndex(std::string_view text) {
  std::vector<std::string_view> lines = absl::StrSplit(text, '\n');
  if (lines.size() > 1 && lines.back().empty()) lines.pop_back();
  Json head = Verified(lines[0]);
  const bool has_head =
      head.is_object() && head["format"] == kFormat && head["version"].is_number();
  if (has_head && head["version"] != kVersion && head["version"] != kOldestVersion) {
    return absl::FailedPreconditionError(
        absl::StrCat("its index has format version ", Dump(head["version"]),
                     ", and this daemon knows only up to ", kVersion));
  }
  Index index = {.is_outdated = lines.size() > 1 || (has_head && head["version"] != kVersion)};
  // The count shows whether whole lines are missing.
  if (!has_head || head["entries"] != lines.size() - 1) index.damaged_lines.push_back(1);
  absl::flat_hash_set<std::string> names;
  for (int i = 1; i < std::ssize(lines); ++i) {
    std::optional<Resident> resident = ParseEntry(lines[i]);
    if (resident && names.insert(resident->name).second) {
      index.residents.push_back(*std::move(resident));
    } else {
      index.damaged_lines.push_back(i + 1);
    }
  }
  return index;
}

FileLayout LayOut(const Resident& resident) {
  FileLayout layout = {.order = std::vector<size_t>(resident.parts.size())};
  std::iota(layout.order.begin(), layout.order.end(), 0);
  // The widest elements come first, so that all are aligned.
  std::ranges::stable_sort(layout.order, std::greater(),
                           [&](size_t i) { return SizeOf(resident.parts[i].dtype); });
  Json header = {{"__metadata__", {{"name", resident.name}, {"owner", resident.owner}}}};
  int64_t offset = 0;
  for (const size_t i : layout.order) {
    const Resident::Part& part = resident.parts[i];
    Json shape = ShapeOf(part);
    if (part.dtype == DType::kComplex128) shape.push_back(2);
    header[part.key] = {{"dtype", kCodes[static_cast<int>(part.dtype)]},
                        {"shape", shape},
                        {"data_offsets", {offset, offset + part.bytes()}}};
    offset += part.bytes();
  }
  std::string text = Dump(header);
  text.resize((text.size() + 7) / 8 * 8, ' ');
  const auto length = std::bit_cast<std::array<char, 8>>(uint64_t{text.size()});
  layout.header = std::string(length.begin(), length.end()) + text;
  return layout;
}

}  // namespace tensord::server
