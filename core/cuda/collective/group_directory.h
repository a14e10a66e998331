#ifndef CORE_CUDA_COLLECTIVE_GROUP_DIRECTORY_H_
#define CORE_CUDA_COLLECTIVE_GROUP_DIRECTORY_H_

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "core/cuda/driver/gpu.h"
#include "core/device/communicator.h"

namespace tensord::cuda {

// The ranks that a group has in this daemon. Thread-safe.
class Roster {
 public:
  Roster(std::string_view user, const ncclUniqueId& id) : user_(user), id_(id) {}

  const std::string& user() const { return user_; }
  const ncclUniqueId& id() const { return id_; }

  absl::Status Enter(int rank, const Gpu& gpu);
  bool has_ranks() const;
  // The first call counts.
  void End(const absl::Status& cause);
  // Why a rank has gone. NCCL would not tell the others.
  absl::Status ending() const;

 private:
  const std::string user_;
  const ncclUniqueId id_;
  mutable absl::Mutex mutex_;
  std::map<int, const Gpu*> ranks_ ABSL_GUARDED_BY(mutex_);
  absl::Status ending_ ABSL_GUARDED_BY(mutex_);
};

// The groups of all GPUs of a daemon. Thread-safe.
//
// NCCL's id of a group holds an address to connect to. So unless groups may span daemons, clients
// get a stand-in for it, no other id is taken, and NCCL keeps to loopback.
class GroupDirectory {
 public:
  explicit GroupDirectory(bool spans_daemons);

  absl::StatusOr<std::string> NewGroup(std::string_view user, Gpu& gpu);
  absl::StatusOr<std::shared_ptr<Roster>> Enter(const Membership& member, const Gpu& gpu);

 private:
  struct Entry {
    std::shared_ptr<Roster> roster;
    absl::Time made;
  };

  void ForgetUnused() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const bool spans_daemons_;
  absl::Mutex mutex_;
  absl::flat_hash_map<std::string, Entry> groups_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensord::cuda

#endif  // CORE_CUDA_COLLECTIVE_GROUP_DIRECTORY_H_
