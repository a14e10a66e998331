#include "core/cuda/collective/group_directory.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "absl/random/random.h"
#include "absl/time/clock.h"

namespace tensord::cuda {
namespace {

// NCCL keeps a thread and a socket for each id until its ranks have come.
constexpr int kMaxUnjoined = 64;
constexpr absl::Duration kTimeToJoin = absl::Hours(1);
constexpr size_t kStandInBytes = 16;

absl::Status WithoutNccl(const absl::Status& cause) {
  return absl::UnimplementedError(absl::StrCat("the daemon has no NCCL: ", cause.message()));
}

}  // namespace

absl::Status Roster::Enter(int rank, const Gpu& gpu) {
  absl::MutexLock lock(mutex_);
  for (const auto& [other, taken] : ranks_) {
    if (other == rank) return Invalid("the group has a rank ", rank, " already");
    if (taken == &gpu)
      return Invalid("ranks ", other, " and ", rank, " are both on ", gpu.name(),
                     "; each needs a GPU of its own");
  }
  ranks_[rank] = &gpu;
  return absl::OkStatus();
}

bool Roster::has_ranks() const {
  absl::MutexLock lock(mutex_);
  return !ranks_.empty();
}

void Roster::End(const absl::Status& cause) {
  absl::MutexLock lock(mutex_);
  ending_.Update(cause);
}

absl::Status Roster::ending() const {
  absl::MutexLock lock(mutex_);
  return ending_;
}

GroupDirectory::GroupDirectory(bool spans_daemons) : spans_daemons_(spans_daemons) {
  if (!spans_daemons) setenv("NCCL_SOCKET_IFNAME", "=lo", /*overwrite=*/1);
}

absl::StatusOr<std::string> GroupDirectory::NewGroup(std::string_view user, Gpu& gpu) {
  const absl::StatusOr<Nccl>& nccl = LoadOnce<Nccl>();
  if (!nccl.ok()) return WithoutNccl(nccl.status());
  absl::MutexLock lock(mutex_);
  ForgetUnused();
  const auto unjoined = std::ranges::count_if(groups_, [&](const auto& group) {
    return group.second.roster->user() == user && !group.second.roster->has_ranks();
  });
  if (unjoined >= kMaxUnjoined)
    return Exhausted("this user has ", unjoined, " groups that no rank has joined");
  gpu.Enter();
  ncclUniqueId own = {};
  if (const ncclResult_t made = nccl->ncclGetUniqueId(&own); made != ncclSuccess)
    return absl::InternalError(absl::StrCat("ncclGetUniqueId: ", nccl->ncclGetErrorString(made)));
  std::string id(own.internal, sizeof(own));
  if (!spans_daemons_) {
    id.resize(kStandInBytes);
    absl::BitGen random;
    for (char& byte : id) byte = static_cast<char>(absl::Uniform<uint8_t>(random));
  }
  groups_[id] = {std::make_shared<Roster>(user, own), absl::Now()};
  return id;
}

absl::StatusOr<std::shared_ptr<Roster>> GroupDirectory::Enter(const Membership& member,
                                                              const Gpu& gpu) {
  if (const absl::StatusOr<Nccl>& nccl = LoadOnce<Nccl>(); !nccl.ok())
    return WithoutNccl(nccl.status());
  absl::MutexLock lock(mutex_);
  ForgetUnused();
  if (!groups_.contains(member.id)) {
    ncclUniqueId foreign = {};
    if (!spans_daemons_ || member.id.size() != sizeof(foreign)) {
      return absl::PermissionDeniedError(
          "this daemon has no such group; for one that spans daemons, start each with "
          "--collectives");
    }
    std::memcpy(&foreign, member.id.data(), sizeof(foreign));
    groups_[member.id] = {std::make_shared<Roster>(member.user, foreign), absl::Now()};
  }
  std::shared_ptr<Roster> roster = groups_[member.id].roster;
  if (roster->user() != member.user)
    return absl::PermissionDeniedError("the group is another user's");
  TD_RETURN_IF_ERROR(roster->Enter(member.rank, gpu));
  return roster;
}

void GroupDirectory::ForgetUnused() {
  absl::erase_if(groups_, [now = absl::Now()](const auto& group) {
    const auto& [roster, made] = group.second;
    return roster.use_count() == 1 && (roster->has_ranks() || now - made > kTimeToJoin);
  });
}

}  // namespace tensord::cuda
