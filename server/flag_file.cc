#include "server/flag_file.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "server/base/file.h"

namespace tensord::server {
namespace {

constexpr int kMaxDepth = 8;

std::string FlagOn(std::string_view line) {
  const size_t value = std::min(line.find('='), line.size() - 1) + 1;
  if (value < line.size() && (line[value] == '"' || line[value] == '\'')) {
    if (const size_t end = line.find(line[value], value + 1); end != line.npos)
      return absl::StrCat(line.substr(0, value), line.substr(value + 1, end - value - 1));
  }
  return std::string(absl::StripTrailingAsciiWhitespace(
      line.substr(0, std::min(line.find(" #"), line.find("\t#")))));
}

absl::Status Expand(const std::vector<std::string>& arguments, int depth,
                    std::vector<std::string>& flags);

absl::Status Include(std::string_view path, int depth, std::vector<std::string>& flags) {
  if (depth > kMaxDepth) return Invalid("the flag file ", path, " includes itself");
  const absl::StatusOr<std::string> text = File::ReadText(path);
  if (!text.ok()) return Invalid("cannot use the flag file ", path, ": ", text.status().message());
  std::vector<std::string> own;
  for (std::string_view line : absl::StrSplit(*text, absl::ByAnyChar("\r\n"))) {
    line = absl::StripAsciiWhitespace(line);
    if (line.empty() || line.starts_with('#')) continue;
    if (!line.starts_with('-')) return Invalid("'", line, "' in ", path, " is not a flag");
    own.push_back(FlagOn(line));
  }
  return Expand(own, depth, flags);
}

absl::Status Expand(const std::vector<std::string>& arguments, int depth,
                    std::vector<std::string>& flags) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    std::string_view paths = arguments[i];
    const bool names_files =
        absl::ConsumePrefix(&paths, "--flagfile") || absl::ConsumePrefix(&paths, "-flagfile");
    if (names_files && paths.empty() && i + 1 < arguments.size()) {
      paths = arguments[++i];
    } else if (!names_files || !absl::ConsumePrefix(&paths, "=")) {
      flags.push_back(arguments[i]);
      continue;
    }
    for (const std::string_view path : absl::StrSplit(paths, ',', absl::SkipEmpty()))
      TD_RETURN_IF_ERROR(Include(path, depth + 1, flags));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<std::string>> ExpandFlagFiles(
    const std::vector<std::string>& arguments) {
  std::vector<std::string> flags;
  TD_RETURN_IF_ERROR(Expand(arguments, 0, flags));
  return flags;
}

}  // namespace tensord::server
