#ifndef SERVER_STORE_RESIDENT_H_
#define SERVER_STORE_RESIDENT_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "core/types/dtype.h"
#include "core/types/layout.h"

namespace tensord::server {

// What has been published under one name. Once others can see it, it never changes.
struct Resident {
  struct Part {
    std::string key;
    DType dtype;
    Dims shape;
    std::string device;
    std::shared_ptr<std::byte> memory;  // Row-major. Null if there are no elements.

    int64_t bytes() const { return Numel(shape) * SizeOf(dtype); }
  };

  // Checks the name, keys and shapes, which may come from a client or from the disk.
  absl::Status Validate() const;
  int64_t bytes() const;
  int64_t metadata_bytes() const;

  std::string name;
  std::string owner;
  bool is_public = false;
  bool is_lone = false;  // Whether it is one tensor, and not a mapping.
  std::vector<Part> parts;
  std::map<std::string, std::string> metadata;

  // With a data folder, the stem of its file's name, and the CRC-32C of that file.
  std::string file;
  uint32_t checksum = 0;
  absl::Status problem;  // Why it has no memory.
};

}  // namespace tensord::server

#endif  // SERVER_STORE_RESIDENT_H_
