#include "core/tensor/storage.h"

#include <utility>

#include "core/base/status.h"

namespace tensord {
namespace {

void Order(Stream& stream, Event earlier) {
  if (earlier.stream != &stream && !earlier.Reached()) stream.WaitFor(earlier);
}

}  // namespace

Storage::~Storage() {
  if (data_ == nullptr) return;
  if (!adopted_) {
    Unbind();
    return;
  }
  account_.live -= bytes_;
  AwaitAccesses();
  device_.allocator().Refund(bytes_);
}

absl::Status Storage::Bind(Stream& stream) {
  if (data_ != nullptr) return absl::OkStatus();
  TD_ASSIGN(Allocator::Grant grant, device_.allocator().Allocate(bytes_, stream));
  data_ = grant.data;
  accesses_ = std::move(grant.accesses);
  CountLive();
  return absl::OkStatus();
}

void Storage::Unbind() {
  account_.live -= bytes_;
  device_.allocator().Free(std::exchange(data_, nullptr), bytes_, std::exchange(accesses_, {}));
}

void Storage::Inherit(Storage& dying) {
  data_ = std::exchange(dying.data_, nullptr);
  accesses_ = std::move(dying.accesses_);
}

absl::Status Storage::Adopt(std::shared_ptr<std::byte> memory) {
  if (data_ == nullptr) {
    TD_RETURN_IF_ERROR(device_.allocator().Charge(bytes_));
    CountLive();
  } else if (!adopted_) {
    device_.allocator().Surrender(data_, bytes_);
  }
  adopted_ = std::move(memory);
  data_ = adopted_.get();
  return absl::OkStatus();
}

void Storage::AwaitAccesses() const {
  for (const Event access : accesses_) access.Await();
}

void Storage::CountLive() {
  if (const int64_t live = account_.live += bytes_; live > account_.peak) account_.peak = live;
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

const std::shared_ptr<absl::Status>& Storage::poison_cell() {
  if (!poison_) poison_ = std::make_shared<absl::Status>();
  return poison_;
}

}  // namespace tensord
