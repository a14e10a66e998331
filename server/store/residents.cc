#include "server/store/residents.h"

#include <utility>

#include "core/base/status.h"

namespace tensord::server {
namespace {

// Each tensor counts for this much host memory too, so that empty ones are not free.
constexpr int64_t kPartBytes = 4096;

bool IsOpenTo(std::string_view user, const Resident& resident) {
  return resident.is_public || resident.owner == user;
}

absl::Status Unknown(std::string_view name) {
  return absl::NotFoundError(
      absl::StrCat("nothing that this user may see is published as '", name.substr(0, 256), "'"));
}

}  // namespace

absl::Status Residents::KeepIn(const std::string& folder, DataFolder::MakeRoom make_room) {
  TD_ASSIGN(data_folder_, DataFolder::Open(folder, devices_, std::move(make_room)));
  TD_ASSIGN(std::vector<Resident> loaded, data_folder_->Load());
  absl::MutexLock lock(mutex_);
  for (Resident& each : loaded) {
    const auto resident = std::make_shared<const Resident>(std::move(each));
    by_name_[resident->name] = resident;
    if (resident->problem.ok()) claims_.push_back(ClaimOf(resident));
  }
  return absl::OkStatus();
}

absl::Status Residents::Publish(Resident draft, absl::FunctionRef<absl::Status(Resident&)> fill) {
  const auto resident = std::make_shared<Resident>(std::move(draft));
  TD_RETURN_IF_ERROR(resident->Validate());
  TD_RETURN_IF_ERROR(Owned(resident->owner, resident->name).status());
  TD_RETURN_IF_ERROR(Admit(resident));
  TD_RETURN_IF_ERROR(fill(*resident));
  if (data_folder_) TD_RETURN_IF_ERROR(data_folder_->Write(*resident));

  absl::MutexLock lock(changing_);
  const absl::StatusOr<Pointer> previous = Owned(resident->owner, resident->name);
  if (previous.ok()) return Change(resident->name, resident, *previous);
  if (data_folder_) data_folder_->Discard(*resident);
  return previous.status();
}

absl::Status Residents::Unpublish(Asker asker, std::string_view name) {
  absl::MutexLock lock(changing_);
  TD_ASSIGN(const Pointer previous, asker.is_admin ? Find(name) : Owned(asker.user, name));
  return previous ? Change(name, nullptr, previous) : Unknown(name);
}

absl::StatusOr<Residents::Pointer> Residents::Lookup(std::string_view user,
                                                     std::string_view name) const {
  absl::MutexLock lock(mutex_);
  const auto found = by_name_.find(name);
  if (found == by_name_.end() || !IsOpenTo(user, *found->second)) return Unknown(name);
  const absl::Status& problem = found->second->problem;
  if (problem.ok()) return found->second;
  return OfKind(
      ErrorKind::kDisk,
      absl::DataLossError(absl::StrCat(
          "'", name, "' could not be loaded when the daemon started: ", problem.message())));
}

std::vector<Residents::Pointer> Residents::List(Asker asker, std::string_view after,
                                                size_t limit) const {
  std::vector<Pointer> listed;
  absl::MutexLock lock(mutex_);
  for (auto each = by_name_.upper_bound(after); each != by_name_.end() && listed.size() < limit;
       ++each) {
    if (asker.is_admin || IsOpenTo(asker.user, *each->second)) listed.push_back(each->second);
  }
  return listed;
}

std::vector<Residents::Pointer> Residents::All() const {
  std::vector<Pointer> all;
  absl::MutexLock lock(mutex_);
  all.reserve(by_name_.size());
  for (const auto& [name, resident] : by_name_) all.push_back(resident);
  return all;
}

Residents::Pointer Residents::Find(std::string_view name) const {
  absl::MutexLock lock(mutex_);
  const auto found = by_name_.find(name);
  return found != by_name_.end() ? found->second : nullptr;
}

Residents::Claim Residents::ClaimOf(const Pointer& resident) const {
  Claim claim = {resident, resident->owner, std::vector<int64_t>(devices_.size())};
  claim.bytes[0] = resident->metadata_bytes();
  for (const Resident::Part& part : resident->parts) {
    claim.bytes[0] += kPartBytes + std::ssize(part.key);
    for (size_t d = 0; d < devices_.size(); ++d)
      claim.bytes[d] += devices_[d]->name() == part.device ? part.bytes() : 0;
  }
  return claim;
}

absl::Status Residents::Admit(const Pointer& resident) {
  Claim claim = ClaimOf(resident);
  absl::MutexLock lock(mutex_);
  std::erase_if(claims_, [](const Claim& each) { return each.resident.expired(); });
  // What it replaces is freed at once, unless a session is using that.
  const auto replaced = by_name_.find(resident->name);
  const bool frees = replaced != by_name_.end() && replaced->second.use_count() == 1 &&
                     replaced->second->problem.ok();
  for (size_t d = 0; d < devices_.size(); ++d) {
    const int64_t quota = quota_ > 0 ? quota_ : devices_[d]->allocator().capacity() / 2;
    int64_t taken = frees ? -ClaimOf(replaced->second).bytes[d] : 0;
    for (const Claim& each : claims_) taken += each.owner == claim.owner ? each.bytes[d] : 0;
    if (claim.bytes[d] > 0 && claim.bytes[d] > quota - taken) {
      return Exhausted("out of memory: ", claim.bytes[d], " bytes were asked for on ",
                       devices_[d]->name(), ", where this user's resident tensors take ", taken,
                       " of ", quota, " (--resident_memory); unpublish some first");
    }
  }
  claims_.push_back(std::move(claim));
  return absl::OkStatus();
}

absl::StatusOr<Residents::Pointer> Residents::Owned(std::string_view user,
                                                    std::string_view name) const {
  Pointer found = Find(name);
  if (!found || found->owner == user) return found;
  return absl::PermissionDeniedError(absl::StrCat("'", name, "' belongs to another user"));
}

absl::Status Residents::Change(std::string_view name, const Pointer& resident,
                               const Pointer& previous) {
  if (data_folder_) TD_RETURN_IF_ERROR(data_folder_->Commit(resident.get(), previous.get()));
  absl::MutexLock lock(mutex_);
  if (resident) {
    by_name_[resident->name] = resident;
  } else {
    by_name_.erase(by_name_.find(name));
  }
  return absl::OkStatus();
}

}  // namespace tensord::server
