#ifndef SERVER_SESSION_HANDLE_TABLE_H_
#define SERVER_SESSION_HANDLE_TABLE_H_

#include <atomic>
#include <cstdint>
#include <memory>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "core/runtime/scheduler.h"
#include "core/tensor/tensor.h"

namespace tensord::server {

// The handles of one session, and the tensors that they name. Not thread-safe, except where noted.
class HandleTable {
 public:
  // Programs and staged uploads share the tensors' numbers, as `release` takes any of them. Each
  // keeps its number taken by holding one of these.
  class Reservation {
   public:
    Reservation(HandleTable& table, uint64_t handle);
    Reservation(const Reservation&) = delete;
    Reservation& operator=(const Reservation&) = delete;
    ~Reservation();

   private:
    HandleTable& table_;
    const uint64_t handle_;
  };

  // The table's own memory counts against the quota that `scheduler` keeps.
  HandleTable(Scheduler& scheduler, int64_t limit);

  // The tensor, or the error that its handle holds.
  absl::StatusOr<Tensor> Find(uint64_t handle) const;
  // Whether the handle names a tensor or an error.
  bool IsBound(uint64_t handle) const { return tensors_.contains(handle); }
  bool HoldsError(uint64_t handle) const;
  bool IsTaken(uint64_t handle) const { return IsBound(handle) || reserved_.contains(handle); }
  bool IsFull() const { return taken() >= limit_; }

  // Checks that `count` handles from `first` on are free, and that the session may have so many
  // more.
  absl::Status CheckFree(uint64_t first, uint64_t count);
  // A refused call binds its error in place of each result.
  void Bind(uint64_t handle, const absl::StatusOr<Tensor>& tensor);
  // Returns false if the handle was not bound.
  bool Unbind(uint64_t handle);

  const absl::flat_hash_map<uint64_t, absl::StatusOr<Tensor>>& all() const { return tensors_; }
  // Thread-safe.
  int64_t bound() const { return bound_; }

 private:
  int64_t taken() const { return std::ssize(tensors_) + std::ssize(reserved_); }
  void Recount();

  Scheduler& scheduler_;
  const int64_t limit_;
  absl::flat_hash_map<uint64_t, absl::StatusOr<Tensor>> tensors_;
  absl::flat_hash_set<uint64_t> reserved_;
  std::atomic<int64_t> bound_ = 0;
  Overhead::MemoryCharge charge_;
};

}  // namespace tensord::server

#endif  // SERVER_SESSION_HANDLE_TABLE_H_
