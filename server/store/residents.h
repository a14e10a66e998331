#ifndef SERVER_STORE_RESIDENTS_H_
#define SERVER_STORE_RESIDENTS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/types/span.h"
#include "core/device/device.h"
#include "server/store/data_folder.h"
#include "server/store/resident.h"

namespace tensord::server {

// The tensors that outlive sessions, and who may use them. Thread-safe.
class Residents {
 public:
  using Pointer = std::shared_ptr<const Resident>;

  struct Asker {
    std::string_view user;
    bool is_admin = false;  // Then the names of all users may be listed and removed.
  };

  // `quota` is for each user and device, and 0 means half of the device.
  Residents(absl::Span<Device* const> devices, int64_t quota) : devices_(devices), quota_(quota) {}

  // Loads a data folder, and keeps all later changes there. Call it first, if at all.
  absl::Status KeepIn(const std::string& folder, DataFolder::MakeRoom make_room);

  // Once `draft` is found to be allowed, `fill` gives its parts their memory.
  absl::Status Publish(Resident draft, absl::FunctionRef<absl::Status(Resident&)> fill);
  absl::Status Unpublish(Asker asker, std::string_view name);
  absl::StatusOr<Pointer> Lookup(std::string_view user, std::string_view name) const;
  std::vector<Pointer> List(Asker asker, std::string_view after, size_t limit) const;
  std::vector<Pointer> All() const;
  // Whoever owns it. Null if the name is free.
  Pointer Find(std::string_view name) const;

 private:
  // What a resident counts against its owner's quota. That lasts while any session still uses it.
  struct Claim {
    std::weak_ptr<const Resident> resident;
    std::string owner;
    std::vector<int64_t> bytes;  // For each device.
  };

  Claim ClaimOf(const Pointer& resident) const;
  absl::Status Admit(const Pointer& resident);
  // Null if the name is free.
  absl::StatusOr<Pointer> Owned(std::string_view user, std::string_view name) const;
  // With a null `resident`, removes the name.
  absl::Status Change(std::string_view name, const Pointer& resident, const Pointer& previous)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(changing_);

  const absl::Span<Device* const> devices_;
  const int64_t quota_;
  std::unique_ptr<DataFolder> data_folder_;

  // Held while the disk is written, during which lookups go on.
  absl::Mutex changing_ ABSL_ACQUIRED_BEFORE(mutex_);
  mutable absl::Mutex mutex_;
  std::map<std::string, Pointer, std::less<>> by_name_ ABSL_GUARDED_BY(mutex_);
  std::vector<Claim> claims_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensord::server

#endif  // SERVER_STORE_RESIDENTS_H_
