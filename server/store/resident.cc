#include "server/store/resident.h"

#include "absl/container/flat_hash_set.h"
#include "core/base/status.h"

namespace tensord::server {
namespace {

constexpr size_t kMaxName = 256;
// The keys and descriptions have to fit in one reply. That allows for about 12,000 tensors.
constexpr size_t kMaxReplyBytes = 1'900'000, kDescriptionBytes = 64, kDimensionBytes = 18;
constexpr int64_t kMaxMetadataBytes = 1 << 20, kMetadataEntryBytes = 16;

}  // namespace

absl::Status Resident::Validate() const {
  if (name.empty() || name.size() > kMaxName)
    return WrongValue("a name must have 1 to ", kMaxName, " bytes, not ", name.size());
  if (parts.empty() || (is_lone && parts.size() > 1))
    return WrongValue("there must be one tensor, or one for each key");
  if (metadata_bytes() > kMaxMetadataBytes)
    return WrongValue("metadata may take ", kMaxMetadataBytes, " bytes, not ", metadata_bytes());
  absl::flat_hash_set<std::string_view> keys = {"__metadata__"};
  size_t reply_bytes = metadata_bytes();
  __int128 total = 0;
  for (const Part& part : parts) {
    if (!keys.insert(part.key).second)
      return WrongValue("the key '", part.key,
                        "' is repeated, or is one that safetensors reserves");
    TD_RETURN_IF_ERROR(CheckShape(part.shape));
    reply_bytes += part.key.size() + kDescriptionBytes + kDimensionBytes * part.shape.size();
    total += part.bytes();
  }
  if (reply_bytes > kMaxReplyBytes || total > kMaxElements)
    return WrongValue("these ", parts.size(), " tensors are too many for one name; use several");
  return absl::OkStatus();
}

int64_t Resident::bytes() const {
  int64_t total = 0;
  for (const Part& part : parts) total += part.bytes();
  return total;
}

int64_t Resident::metadata_bytes() const {
  int64_t total = 0;
  for (const auto& [key, value] : metadata)
    total += kMetadataEntryBytes + std::ssize(key) + std::ssize(value);
  return total;
}

}  // namespace tensord::server
