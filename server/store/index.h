// The text of a data folder's files. docs/daemon.md describes the formats.
#ifndef SERVER_STORE_INDEX_H_
#define SERVER_STORE_INDEX_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "server/store/resident.h"

namespace tensord::server {

struct Index {
  std::vector<Resident> residents;  // Without their memory. Only version 1 has any.
  std::vector<int> damaged_lines;
  bool is_outdated = false;
};

// The index of today's version, which says no more than that.
std::string FormatIndex();
// Fails only if the text is of a later version.
absl::StatusOr<Index> ParseIndex(std::string_view text);

// The line that describes one resident.
std::string FormatEntry(const Resident& resident);
// None if it is damaged.
std::optional<Resident> ParseEntry(std::string_view line);

// How a resident lies in its safetensors file.
struct FileLayout {
  std::string header;         // With the length that comes before it.
  std::vector<size_t> order;  // Of the parts, whose bytes follow.
};

FileLayout LayOut(const Resident& resident);

}  // namespace tensord::server

#endif  // SERVER_STORE_INDEX_H_
