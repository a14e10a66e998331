#include "core/device/account.h"

#include <algorithm>

#include "core/base/status.h"

namespace tensord {

Account::Account(Device& device, int64_t quota, UserAccount* user)
    : device_(device),
      owner_(device.allocator().NewOwnerId()),
      quota_(quota > 0 ? quota : device.allocator().capacity() / 10 * 9),
      user_(user) {}

absl::Status Account::CheckSize(int64_t bytes) const {
  if (const int64_t capacity = device_.allocator().capacity(); bytes > capacity) {
    return NamingFlag(Exhausted("out of memory: cannot allocate ", bytes, " bytes on ",
                                device_.name(), ", which has ", capacity));
  }
  return bytes > quota_ ? CheckRoom(bytes) : absl::OkStatus();
}

absl::StatusOr<Allocator::Grant> Account::Allocate(int64_t bytes, Stream& stream) {
  TD_RETURN_IF_ERROR(CheckRoom(bytes));
  absl::StatusOr<Allocator::Grant> grant = Occupy(bytes, stream);
  if (grant.ok()) Own(bytes);
  return grant;
}

void Account::Free(std::byte* data, int64_t bytes, Events accesses) {
  Disown(bytes);
  Vacate(data, bytes, std::move(accesses));
}

absl::Status Account::Charge(int64_t bytes) {
  TD_RETURN_IF_ERROR(CheckRoom(bytes));
  TD_RETURN_IF_ERROR(Noting(bytes, device_.allocator().Charge(bytes)));
  Own(bytes);
  return absl::OkStatus();
}

void Account::Refund(int64_t bytes) {
  Disown(bytes);
  device_.allocator().Refund(bytes);
}

absl::Status Account::Reserve(int64_t bytes) {
  TD_RETURN_IF_ERROR(CheckRoom(bytes));
  TD_RETURN_IF_ERROR(Noting(bytes, device_.allocator().Reserve(bytes)));
  overhead_ += bytes;
  CountForUser(bytes);
  return absl::OkStatus();
}

void Account::Unreserve(int64_t bytes) {
  overhead_ -= bytes;
  CountForUser(-bytes);
  device_.allocator().Unreserve(bytes);
}

void Account::Own(int64_t bytes) {
  if (const int64_t live = live_ += bytes; live > peak_) peak_ = live;
  CountForUser(bytes);
}

void Account::Disown(int64_t bytes) {
  live_ -= bytes;
  CountForUser(-bytes);
}

absl::StatusOr<Allocator::Grant> Account::Occupy(int64_t bytes, Stream& stream) {
  absl::StatusOr<Allocator::Grant> grant = device_.allocator().Allocate(bytes, stream, owner_);
  if (!grant.ok()) return Noting(bytes, grant.status());
  if (!grant->recycled) footprint_ += bytes;
  return grant;
}

void Account::Vacate(std::byte* data, int64_t bytes, Events accesses) {
  device_.allocator().Free(data, bytes, std::move(accesses), owner_);
}

void Account::SetUser(UserAccount* user) {
  CountForUser(-live_ - overhead_);
  user_ = user;
  CountForUser(live_ + overhead_);
}

absl::Status Account::CheckRoom(int64_t bytes) const {
  if (bytes > quota_ - live_ - overhead_) {
    return Exhausted("out of memory: ", bytes, " bytes were asked for on ", device_.name(),
                     ", where this session has ", live(), " in tensors and ", overhead(),
                     " in graphs, programs and queues, of its ", quota_, " (--session_memory)");
  }
  if (user_ == nullptr || user_->quota == 0 || bytes <= user_->quota - user_->bytes)
    return absl::OkStatus();
  return Exhausted("out of memory: ", bytes, " bytes were asked for on ", device_.name(),
                   ", where this user's sessions have ", user_->bytes.load(), " of their ",
                   user_->quota, " (--user_memory)");
}

absl::Status Account::NamingFlag(const absl::Status& shortage) const {
  if (!absl::IsResourceExhausted(shortage)) return shortage;
  return Exhausted(shortage.message(), device_.is_host() ? " (--memory)" : " (--gpu_memory)");
}

absl::Status Account::Noting(int64_t bytes, const absl::Status& answer) {
  if (absl::IsResourceExhausted(answer)) shortfall_ = std::max<int64_t>(bytes, 1);
  return NamingFlag(answer);
}

void Account::CountForUser(int64_t bytes) {
  if (user_ != nullptr) user_->bytes.fetch_add(bytes, std::memory_order_relaxed);
}

void Overhead::Trim(int64_t more) {
  const int64_t spare = (covered() - counted_ - more) / kStep * kStep;
  if (spare > 0 && host_.overhead() > 0) host_.Unreserve(std::min(spare, host_.overhead()));
}

absl::Status Overhead::Grow(int64_t needed) {
  return host_.Reserve((needed - covered() + kStep - 1) / kStep * kStep);
}

}  // namespace tensord
