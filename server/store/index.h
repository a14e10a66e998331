// The text of a data folder's files. docs/daemon.md describes the formats.
#ifndef SERVER_STORE_INDEX_H_
#define SERVER_STORE_INDEX_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "server/store/resident.h"

namespace tensord::server {

struct Index {
  std::vector<Resident> residents;  // Without their memory.
  std::vector<int> damaged_lines;
};

std::string FormatIndex(absl::Span<const Resident* const> residents);
// Fails only if the text is of a later version.
absl::StatusOr<Index> ParseIndex(std::string_view text);

// How a resident lies in its safetensors file.
struct FileLayout {
  std::string header;         // With the length that comes before it.
  std::vector<size_t> order;  // Of the parts, whose bytes follow.
};

FileLayout LayOut(const Resident& resident);

}  // namespace tensord::server

#endif  // SERVER_STORE_INDEX_H_
