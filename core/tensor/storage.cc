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
  if (data_ == nullptr) return;
  if (!adopted_) {
    Unbind();
    return;
  }
  AwaitAccesses();
  if (!loan_) account_.Refund(bytes_);
}

absl::Status Storage::Bind(Stream& stream) {
  if (data_ != nullptr) return absl::OkStatus();
  TD_ASSIGN(Allocator::Grant grant, account_.Allocate(bytes_, stream));
  data_ = grant.data;
  accesses_ = std::move(grant.accesses);
  return absl::OkStatus();
}

void Storage::Unbind() {
  account_.Free(std::exchange(data_, nullptr), bytes_, std::exchange(accesses_, {}));
}

void Storage::Inherit(Storage& dying) {
  data_ = std::exchange(dying.data_, nullptr);
  accesses_ = std::move(dying.accesses_);
}

absl::Status Storage::Adopt(std::shared_ptr<std::byte> memory) {
  if (data_ == nullptr) {
    TD_RETURN_IF_ERROR(account_.Charge(bytes_));
  } else if (!adopted_) {
    device().allocator().ReleaseKeepingCharge(data_, bytes_);
  }
  adopted_ = std::move(memory);
  data_ = adopted_.get();
  return absl::OkStatus();
}

std::shared_ptr<std::byte> Storage::Donate() {
  if (data_ == nullptr) return nullptr;
  account_.Disown(bytes_);
  return device().allocator().Keep(std::exchange(data_, nullptr), bytes_);
}

void Storage::Borrow(std::shared_ptr<std::byte> memory, Loan loan) {
  adopted_ = std::move(memory);
  data_ = adopted_.get();
  loan_ = loan;
}

void Storage::TakeLoan(Storage& borrower) {
  Inherit(borrower);
  adopted_ = std::exchange(borrower.adopted_, nullptr);
  loan_ = std::exchange(borrower.loan_, std::nullopt);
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

const std::shared_ptr<absl::Status>& Storage::poison_cell() {
  if (!poison_) poison_ = std::make_shared<absl::Status>();
  return poison_;
}

}  // namespace tensord
