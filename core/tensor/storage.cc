#include "core/tensor/storage.h"

#include <algorithm>
#include <utility>

#include "core/base/status.h"

namespace tensord {
namespace {

void Order(Stream& stream, Event earlier) {
  if (earlier.stream != &stream && !earlier.Reached()) stream.WaitFor(earlier);
}

}  // namespace

Storage::~Storage() {
  if (!is_bound_) return;
  if (!adopted_) {
    Pin();
    Unbind();
    return;
  }
  AwaitAccesses();
  if (!is_borrowed_) pool_.account().Refund(bytes_);
}

void Storage::Borrow(std::shared_ptr<std::byte> memory, Loan loan) {
  adopted_ = std::move(memory);
  data_ = adopted_.get();
  is_bound_ = data_ != nullptr;
  is_borrowed_ = true;
  read_only_ = loan == Loan::kReadOnly;
}

void Storage::AdoptExtent(Extent extent) {
  extent_ = extent;
  is_bound_ = true;
  pool_.account().Own(bytes_);
  pool_.Enter(*this, StoragePool::Tier::kDisk);
}

std::optional<Extent> Storage::extent() const {
  return tier_ == StoragePool::Tier::kDisk ? std::optional(extent_) : std::nullopt;
}

absl::Status Storage::Bind(Stream& stream, StoragePool::Health health) {
  if (data_ != nullptr) return absl::OkStatus();
  if (is_spilled()) {
    absl::Status restored = pool_.Restore(*this, stream, health);
    if (absl::IsDataLoss(restored)) {
      Unbind();
      outcome_ = Failure(restored);
    }
    return restored;
  }
  TD_ASSIGN(Allocator::Grant grant, pool_.account().Allocate(bytes_, stream));
  data_ = grant.data;
  accesses_ = std::move(grant.accesses);
  is_bound_ = true;
  pool_.Enter(*this, StoragePool::Tier::kDevice);
  return absl::OkStatus();
}

void Storage::Unbind() {
  if (is_spilled()) {
    pool_.Discard(*this);
    pool_.account().Disown(bytes_);
  } else {
    pool_.account().Free(std::exchange(data_, nullptr), bytes_, std::exchange(accesses_, {}));
  }
  pool_.Leave(*this);
  is_bound_ = false;
}

void Storage::Inherit(Storage& dying) {
  pool_.Leave(dying);
  TakeMemory(dying);
  pool_.Enter(*this, StoragePool::Tier::kDevice);
}

absl::Status Storage::Adopt(std::shared_ptr<std::byte> memory) {
  if (data_ == nullptr) {
    TD_RETURN_IF_ERROR(pool_.account().Charge(bytes_));
  } else if (!adopted_) {
    pool_.Leave(*this);
    device().allocator().ReleaseKeepingCharge(data_, bytes_);
  }
  adopted_ = std::move(memory);
  data_ = adopted_.get();
  is_bound_ = true;
  return absl::OkStatus();
}

std::shared_ptr<std::byte> Storage::Donate() {
  if (!std::exchange(is_bound_, false)) return nullptr;
  pool_.Leave(*this);
  pool_.account().Disown(bytes_);
  return device().allocator().Keep(std::exchange(data_, nullptr), bytes_);
}

void Storage::TakeLoan(Storage& borrower) {
  TakeMemory(borrower);
  adopted_ = std::exchange(borrower.adopted_, nullptr);
  is_borrowed_ = std::exchange(borrower.is_borrowed_, false);
}

void Storage::TakeMemory(Storage& other) {
  data_ = std::exchange(other.data_, nullptr);
  accesses_ = std::exchange(other.accesses_, {});
  is_bound_ = std::exchange(other.is_bound_, false);
}

bool Storage::IsIdle() const { return std::ranges::all_of(accesses_, &Event::Reached); }

void Storage::AwaitAccesses() const {
  for (const Event access : accesses_) access.Await();
}

void Storage::OrderRead(Stream& stream) const { Order(stream, last_write_); }

void Storage::OrderWrite(Stream& stream) const {
  for (Event access : accesses_) Order(stream, access);
}

void Storage::NoteRead(Event event) {
  for (Event& access : accesses_) {
    if (access.stream == event.stream) {
      access = event;
      return;
    }
  }
  accesses_.push_back(event);
}

void Storage::NoteWrite(Event event) {
  last_write_ = event;
  accesses_.assign(1, event);
}

void Pins::Release() {
  if (std::exchange(is_held_, false)) std::ranges::for_each(storages_, &Storage::Unpin);
}

void Pins::Acquire() {
  if (!std::exchange(is_held_, true)) std::ranges::for_each(storages_, &Storage::Pin);
}

int64_t Pins::BytesIn(const StoragePool& pool) const {
  int64_t bytes = 0;
  for (const auto* each = storages_.begin(); each != storages_.end(); ++each) {
    const Storage& storage = **each;
    if (&storage.pool() == &pool && storage.data() != nullptr && !storage.adopted() &&
        std::find(storages_.begin(), each, &storage) == each)
      bytes += storage.bytes();
  }
  return bytes;
}

}  // namespace tensord
