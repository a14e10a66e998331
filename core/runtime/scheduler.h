#ifndef CORE_RUNTIME_SCHEDULER_H_
#define CORE_RUNTIME_SCHEDULER_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/device/account.h"
#include "core/device/device.h"
#include "core/fusion/fuser.h"
#include "core/runtime/fault_log.h"
#include "core/runtime/interruption.h"
#include "core/runtime/profiler.h"
#include "core/runtime/recording_cache.h"
#include "core/tensor/launch.h"
#include "core/tensor/storage.h"
#include "core/tensor/tensor.h"

namespace tensord {

class Recorder;

// Turns one session's launches into work on streams, ordered by what each reads and writes.
//
// Launches first wait in a pending list. There, those of a refused command can be withdrawn, and
// the rest are fused, now that it is known which results were released in the meantime.
//
// Not thread-safe, except where noted. It must outlive its storages.
class Scheduler {
 public:
  // The first device is the host. `quota` is for the Account of each.
  explicit Scheduler(absl::Span<Device* const> devices, bool fuses = true, int64_t quota = 0);
  ~Scheduler();

  absl::Span<Device* const> devices() const { return devices_; }

  // Refuses a size that the session could never have, and what CheckGrowth does.
  absl::StatusOr<std::shared_ptr<Storage>> NewStorage(Device& device, int64_t bytes,
                                                      int64_t examples = 1);
  // A storage over memory that other sessions may be reading too.
  std::shared_ptr<Storage> Borrow(Device& device, std::shared_ptr<std::byte> memory, int64_t bytes,
                                  Loan loan = Loan::kReadOnly);
  // Gives a copy-on-write storage memory of its own, with the same contents. Launches that write
  // to one do this by themselves.
  absl::Status EndLoan(const std::shared_ptr<Storage>& storage);
  uint64_t next_serial() const { return next_serial_; }

  Overhead& overhead() { return overhead_; }
  // Fails if there is no room for the overhead, or the work is being abandoned. Whatever can make
  // a session grow calls this, so no single command can get far past its quota or a cancellation.
  absl::Status CheckGrowth();

  void Submit(Launch&& launch) {
    pending_.push_back(std::move(launch));
    ++submitted_;
  }
  uint64_t submitted() const { return submitted_; }
  size_t pending() const { return pending_.size(); }
  // Whether it pays to see what comes next: the pending work is large, or its device is busy
  // anyway.
  bool IsWorthWaiting() const;
  // Withdraws the launches that came after `submitted` was `mark`, if they are still pending.
  void Withdraw(uint64_t mark);
  // Dispatches the pending launches. Blocks only while a stream is full or memory is short.
  void Flush() { DispatchPending(pending_.size(), /*awaited=*/false); }
  // Likewise if many are pending, but for some at the end that may fuse with what comes next.
  void FlushIfFull();
  // Likewise, when the caller will next wait for `storage`.
  void FlushFor(const Storage& storage);

  // Counts the times that the pending list was dispatched, as it is before every wait.
  uint64_t flushes() const { return flushes_; }

  // Whether a replay of the pending launches would save time, and there is room to record them.
  bool IsWorthRecording() const;
  // Like Flush. Returns how to make `results` again from other tensors, or null if that cannot be.
  std::shared_ptr<const Recording> Record(Recorder recorder, absl::Span<const Tensor> results);
  // Dispatches a recording's launches as one, and returns its results. `given` must have the forms
  // and the aliasing of the recorder's tensors, and nothing may be pending. Does nothing if the
  // launches must go one by one, as for a profile or when memory is short.
  std::optional<std::vector<Tensor>> Replay(const std::shared_ptr<const Recording>& recording,
                                            absl::Span<const Tensor> given);
  RecordingCache& recordings() { return recordings_; }

  // Starts to copy `bytes` into a storage that no pending launch uses.
  absl::StatusOr<Event> Upload(std::string bytes, Storage& storage, int64_t offset);
  // Waits for the contents of `storage`, and copies some. Fails if they are poisoned.
  absl::Status Download(Storage& storage, int64_t offset, absl::Span<char> destination);

  // Waits until no kernel uses `storage`. Fails if it is poisoned.
  absl::Status Quiesce(Storage& storage);

  // Keeps `error` for TakeLateError, in its place among the errors of kernels.
  void ReportLate(const absl::Status& error);
  // Makes `storage` hold `error`, which has been reported, from this point in the order of work.
  void Poison(Storage& storage, const absl::Status& error);
  // Waits for the kernels that can fail, and returns the first error since the previous call.
  absl::Status TakeLateError();
  // Waits for all work.
  absl::Status Drain();

  void ResetPeak(const Device& device) { accounts_[IndexOf(device)].ResetPeak(); }

  // Times all work from now on.
  void StartProfile();
  // Waits for all work. Null if there was no profile.
  std::unique_ptr<Profiler> StopProfile();

  // Abandons all work, now and later, so that every wait soon ends. Thread-safe.
  void Cancel() { interruption_.BeginForGood(); }
  // Likewise, until Recover. What the abandoned work was to write is poisoned. Thread-safe.
  void Interrupt() { interruption_.Begin(); }
  void Recover();
  // Not OK while work is abandoned or after the failure of a stream, when no result can be trusted.
  // Thread-safe.
  absl::Status health() const;

  // Thread-safe.
  const Account& account(const Device& device) const { return accounts_[IndexOf(device)]; }
  int64_t kernel_launches() const { return kernel_launches_; }
  int64_t fusion_plans() const { return fusion_plans_; }
  int64_t replays() const { return replays_; }

 private:
  // Transfers have streams of their own, so that they overlap computation.
  struct Streams {
    std::unique_ptr<Stream> compute, upload, download;

    auto all() const { return std::array{compute.get(), upload.get(), download.get()}; }
  };

  static std::vector<Streams> NewStreams(absl::Span<Device* const> devices);
  std::vector<Stream*> AllStreams() const;
  int64_t OwnBytes() const;
  void TrimOverhead();
  void ForgetPlans();
  absl::Status Settled(Storage& storage);
  size_t IndexOf(const Device& device) const;
  const Streams& StreamsOf(const Device& device) const { return streams_[IndexOf(device)]; }
  Stream& StreamFor(const Launch& launch) const;
  void EndCollection();
  void DrainStreams();
  absl::Status Bind(Storage& storage, Stream& stream);
  // Where to end a window that lies in [first, limit), if more launches follow.
  size_t CutBefore(size_t first, size_t limit) const;
  void DispatchPending(size_t count, bool awaited);
  // `members` of `window` are the launches that this one stands for. Returns whether it runs.
  bool Dispatch(Launch& launch, bool awaited, absl::Span<const Launch> window,
                absl::Span<const int> members);
  // Gives each its address, and orders it on the stream. Nothing is changed if this fails.
  absl::Status BindOperands(Launch& launch, Stream& stream, absl::Span<const Launch> window,
                            absl::Span<const int> members);
  std::string NameOf(const Stream& stream) const;

  const std::vector<Device*> devices_;
  const std::vector<Streams> streams_;  // For each device.
  std::deque<Account> accounts_;        // Likewise.
  Overhead overhead_;
  Interruption interruption_;
  // Kernels in flight do not hold their storages, so borrowed memory is kept here until they end.
  std::vector<std::shared_ptr<Storage>> borrowed_;
  std::atomic<int64_t> kernel_launches_ = 0;
  std::atomic<int64_t> fusion_plans_ = 0;
  std::atomic<int64_t> replays_ = 0;
  uint64_t next_serial_ = 0;
  uint64_t submitted_ = 0;
  uint64_t flushes_ = 0;
  std::vector<Launch> pending_;
  Event latest_;  // Of the launch that was dispatched last.
  std::optional<Fuser> fuser_;
  RecordingCache recordings_;
  Recorder* recorder_ = nullptr;  // Inside Record.
  std::unique_ptr<Profiler> profiler_;
  FaultLog faults_;
};

}  // namespace tensord

#endif  // CORE_RUNTIME_SCHEDULER_H_
