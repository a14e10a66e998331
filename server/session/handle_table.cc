#include "server/session/handle_table.h"

#include "absl/strings/str_cat.h"
#include "core/base/status.h"

namespace tensord::server {
namespace {

// What a handle takes, with its tensor and a storage of the least size.
constexpr int64_t kHandleBytes = 768;

}  // namespace

HandleTable::Reservation::Reservation(HandleTable& table, uint64_t handle)
    : table_(table), handle_(handle) {
  table_.reserved_.insert(handle_);
  table_.Recount();
}

HandleTable::Reservation::~Reservation() {
  table_.reserved_.erase(handle_);
  table_.Recount();
}

HandleTable::HandleTable(Scheduler& scheduler, int64_t limit)
    : scheduler_(scheduler), limit_(limit), charge_(scheduler.overhead(), 0) {}

absl::StatusOr<Tensor> HandleTable::Find(uint64_t handle) const {
  const auto found = tensors_.find(handle);
  if (found != tensors_.end()) return found->second;
  return absl::NotFoundError(
      absl::StrCat("unknown handle ", handle, ": it was released, or never made in this session"));
}

bool HandleTable::HoldsError(uint64_t handle) const {
  const auto found = tensors_.find(handle);
  return found != tensors_.end() && !found->second.ok();
}

absl::Status HandleTable::CheckFree(uint64_t first, uint64_t count) {
  for (uint64_t i = 0; i < count; ++i) {
    if (IsTaken(first + i))
      return absl::AlreadyExistsError(absl::StrCat("handle ", first + i, " is in use"));
  }
  if (count == 0) return absl::OkStatus();
  if (taken() + static_cast<int64_t>(count) > limit_)
    return Exhausted("a session may hold ", limit_, " tensors and programs (--max_handles)");
  return scheduler_.CheckGrowth();
}

void HandleTable::Bind(uint64_t handle, const absl::StatusOr<Tensor>& tensor) {
  tensors_.try_emplace(handle, tensor);
  Recount();
}

bool HandleTable::Unbind(uint64_t handle) {
  if (tensors_.erase(handle) == 0) return false;
  Recount();
  return true;
}

void HandleTable::Recount() {
  bound_.store(std::ssize(tensors_), std::memory_order_relaxed);
  charge_.Set(taken() * kHandleBytes);
}

}  // namespace tensord::server
