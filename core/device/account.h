// A session's share of the memory of each device.
#ifndef CORE_DEVICE_ACCOUNT_H_
#define CORE_DEVICE_ACCOUNT_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "core/device/device.h"

namespace tensord {

// What all the sessions of one user have of a device.
struct UserAccount {
  int64_t quota = 0;  // 0 means no limit.
  std::atomic<int64_t> bytes = 0;
};

// Takes a device's memory for one session, up to its quota. Any thread may read the figures.
class Account {
 public:
  // A quota of 0 means nine tenths of the device's capacity.
  Account(Device& device, int64_t quota, UserAccount* user = nullptr);

  Device& device() const { return device_; }
  int64_t quota() const { return quota_; }
  int64_t live() const { return live_; }  // With what is spilled.
  int64_t peak() const { return peak_; }
  int64_t overhead() const { return overhead_; }
  void ResetPeak() { peak_ = live(); }

  // Refuses a size that the session could never have.
  absl::Status CheckSize(int64_t bytes) const;

  // These are as the Allocator's.
  absl::StatusOr<Allocator::Grant> Allocate(int64_t bytes, Stream& stream);
  void Free(std::byte* data, int64_t bytes, Events accesses);
  absl::Status Charge(int64_t bytes);
  void Refund(int64_t bytes);
  absl::Status Reserve(int64_t bytes);
  void Unreserve(int64_t bytes);
  // Counts a tensor's bytes that are in no block of this session, whatever the quota, and stops.
  void Own(int64_t bytes);
  void Disown(int64_t bytes);

  // For spilling: these take and free a block, and leave the count as it is. Vacate is thread-safe.
  absl::StatusOr<Allocator::Grant> Occupy(int64_t bytes, Stream& stream);
  void Vacate(std::byte* data, int64_t bytes, Events accesses = {});

  // How much the device has last refused, as opposed to the quota. Asking resets it to 0.
  int64_t TakeShortfall() { return std::exchange(shortfall_, 0); }
  // Moves all that is counted to another user's account, or to none.
  void SetUser(UserAccount* user);

  // Queued work keeps freed blocks from other sessions. This says that it may hold more than the
  // quota in that way, so the session must wait for it, and then call NoteDrained.
  bool IsOverdrawn() const { return footprint_ > quota_; }
  void NoteDrained() { footprint_ = live_; }

 private:
  absl::Status CheckRoom(int64_t bytes) const;
  absl::Status NamingFlag(const absl::Status& shortage) const;
  absl::Status Noting(int64_t bytes, const absl::Status& answer);
  void CountForUser(int64_t bytes);

  Device& device_;
  const OwnerId owner_;
  const int64_t quota_;
  std::atomic<int64_t> live_ = 0, peak_ = 0, overhead_ = 0;
  UserAccount* user_;
  int64_t footprint_ = 0, shortfall_ = 0;
};

// The host memory that a session takes beside the elements of its tensors: graphs, programs,
// handles, plans and queues. The figures are estimates, and go to the account in large steps.
class Overhead {
 public:
  // Charges some bytes to the session for as long as it lives.
  class MemoryCharge {
   public:
    MemoryCharge() = default;
    MemoryCharge(Overhead& overhead, int64_t bytes) : overhead_(&overhead) { Set(bytes); }
    MemoryCharge(MemoryCharge&& other) noexcept { *this = std::move(other); }
    MemoryCharge& operator=(MemoryCharge&& other) noexcept {
      std::swap(overhead_, other.overhead_);
      std::swap(bytes_, other.bytes_);
      return *this;
    }
    ~MemoryCharge() {
      if (overhead_ != nullptr) Set(0);
    }

    int64_t bytes() const { return bytes_; }
    void Set(int64_t bytes) { overhead_->counted_ += bytes - std::exchange(bytes_, bytes); }

   private:
    Overhead* overhead_ = nullptr;
    int64_t bytes_ = 0;
  };

  explicit Overhead(Account& host) : host_(host) {}
  ~Overhead() { host_.Unreserve(host_.overhead()); }

  // Fails if there is no room for the charges and `more` bytes.
  absl::Status Cover(int64_t more) {
    return counted_ + more <= covered() ? absl::OkStatus() : Grow(counted_ + more);
  }
  // Gives back what is no longer needed for them.
  void Trim(int64_t more);

 private:
  // The first step is free, so that a session whose tensors fill its quota can still look at them.
  static constexpr int64_t kStep = 1 << 20;

  int64_t covered() const { return kStep + host_.overhead(); }
  absl::Status Grow(int64_t needed);

  Account& host_;
  int64_t counted_ = 0;
};

}  // namespace tensord

#endif  // CORE_DEVICE_ACCOUNT_H_
