#ifndef SERVER_FLAG_FILE_H_
#define SERVER_FLAG_FILE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace tensord::server {

// Replaces each --flagfile by the flags in it. Abseil would take a carriage return, a quote or a
// comment for part of a value, and so open another folder than the one meant.
absl::StatusOr<std::vector<std::string>> ExpandFlagFiles(const std::vector<std::string>& arguments);

}  // namespace tensord::server

#endif  // SERVER_FLAG_FILE_H_
