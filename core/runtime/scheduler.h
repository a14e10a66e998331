#ifndef CORE_RUNTIME_SCHEDULER_H_
#define CORE_RUNTIME_SCHEDULER_H_

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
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
#include "core/runtime/prognosis.h"
#include "core/runtime/recording_cache.h"
#include "core/runtime/spiller.h"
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
  // Whose session it is, and where its storages go when memory is short.
  struct Sharing {
    Spiller* spiller;  // Null for a session that has the devices to itself.
    std::string_view user;
    SpillSpace* space;
  };

  // The first device is the host. `quota` is for the Account of each.
  explicit Scheduler(absl::Span<Device* const> devices, bool fuses = true, int64_t quota = 0,
                     Sharing sharing = {});
  ~Scheduler();

  absl::Span<Device* const> devices() const { return devices_; }

  // Refuses a size that the session could never have, and what CheckGrowth does.
  absl::StatusOr<std::shared_ptr<Storage>> NewStorage(Device& device, int64_t bytes,
                                                      int64_t examples = 1);
  // A storage over memory that other sessions may be reading too.
  std::shared_ptr<Storage> Borrow(Device& device, std::shared_ptr<std::byte> memory, int64_t bytes,
                                  Loan loan = Loan::kReadOnly);
  uint64_t next_serial() const { return next_serial_; }
  // For a session that is restored: a storage that its quota need not have room for, and the
  // serial of the next.
  std::shared_ptr<Storage> Recreate(Device& device, int64_t bytes, int64_t examples,
                                    uint64_t serial);
  void SkipToSerial(uint64_t serial) { next_serial_ = std::max(next_serial_, serial); }

  Overhead& overhead() { return overhead_; }
  // Fails if there is no room for the overhead, or the work is being abandoned. Whatever can make
  // a session grow calls this, so no single command can get far past its quota or a cancellation.
  absl::Status CheckGrowth();
  // The first half of that.
  absl::Status CoverOverhead();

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
  bool IsWorthRecording();
  // Like Flush. Returns how to make `results` again from other tensors, or null if that cannot be.
  std::shared_ptr<const Recording> Record(Recorder recorder, absl::Span<const Tensor> results);
  // Dispatches a recording's launches as one, and returns its results. `given` must have the forms
  // and the aliasing of the recorder's tensors, and nothing may be pending. Does nothing if the
  // launches must go one by one, as for a profile, when memory is short or an input has failed.
  std::optional<std::vector<Tensor>> Replay(const std::shared_ptr<const Recording>& recording,
                                            absl::Span<const Tensor> given);
  RecordingCache& recordings() { return recordings_; }

  // Starts to copy `bytes` into a storage that no pending launch uses.
  absl::StatusOr<Event> Upload(std::string bytes, Storage& storage, int64_t offset);
  // Waits for the contents of `storage`, and copies some. Fails if they are poisoned.
  absl::Status Download(Storage& storage, int64_t offset, absl::Span<char> destination);

  // Waits until no kernel uses `storage`, and calls `use` while its contents are in memory. That is
  // the storage's own if `will_write`. Fails if it is poisoned. `use` is repeated after spilling if
  // a device has refused it memory.
  absl::Status WithContents(const std::shared_ptr<Storage>& storage, bool will_write,
                            Spiller::Attempt use);
  // Waits until the storage's last write is known to have succeeded or failed, and returns which.
  absl::Status Settled(Storage& storage);
  // Moves all that can be spilled to the disk. The streams must have drained.
  absl::Status SpillAll(StoragePool::Health health);
  // While it is, its memory does not count toward its user's quota.
  void SetAsleep(bool is_asleep);

  // Starts a rank's task that has no operands, after those before it.
  void Signal(CollectiveKernel kernel);

  // Keeps `error` for TakeLateError, in its place among the errors of kernels.
  void ReportLate(const absl::Status& error);
  // Makes `storage` hold `error` from this point in the order of work.
  void Poison(Storage& storage, const absl::Status& error);
  // Waits for the kernels that can fail, and returns the first error since the previous call.
  absl::Status TakeLateError();
  // Waits for all work.
  absl::Status Drain();

  void ResetPeak(const Device& device) { PoolOf(device).account().ResetPeak(); }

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
  const Account& account(const Device& device) const { return PoolOf(device).account(); }
  int64_t spilled_bytes(const Device& device) const { return PoolOf(device).spilled_bytes(); }
  uint64_t progress() const { return interruption_.progress(); }
  bool is_working() const;
  int64_t kernel_launches() const { return kernel_launches_; }
  int64_t fusion_plans() const { return fusion_plans_; }
  int64_t replays() const { return replays_; }

 private:
  // Transfers and collectives have streams of their own, so that they overlap computation.
  struct Streams {
    std::unique_ptr<Stream> compute, upload, download, collective;

    auto all() const {
      return std::array{compute.get(), upload.get(), download.get(), collective.get()};
    }
  };

  static std::vector<Streams> NewStreams(absl::Span<Device* const> devices, std::string_view user);
  std::vector<Stream*> AllStreams() const;
  int64_t OwnBytes() const;
  void TrimOverhead();
  void ForgetPlans();
  size_t IndexOf(const Device& device) const;
  StoragePool& PoolOf(const Device& device) const { return tenant_->pools[IndexOf(device)]; }
  const Streams& StreamsOf(const Device& device) const { return streams_[IndexOf(device)]; }
  Stream& StreamFor(const Launch& launch) const;
  void EndCollection();
  void DrainStreams();
  void SettleChecks();
  // Runs `attempt`, which takes memory, and again after making room if there is too little.
  absl::Status WithRoom(Pins& pins, Spiller::Attempt attempt);
  // These two need the storage pinned.
  absl::Status Bind(Storage& storage, Stream& stream);
  // Gives a copy-on-write storage memory of its own, with the same contents.
  absl::Status EndLoan(const std::shared_ptr<Storage>& storage);
  // Where to end a window that lies in [first, limit), if more launches follow.
  size_t CutBefore(size_t first, size_t limit) const;
  void DispatchPending(size_t count, bool awaited);
  // `members` of `window` are the launches that this one stands for. Returns whether it runs.
  bool Dispatch(Launch& launch, bool awaited, absl::Span<const Launch> window,
                absl::Span<const int> members);
  Prognosis Foresee(const Launch& launch, absl::Span<const Launch> window,
                    absl::Span<const int> members);
  // What becomes of the outputs of a launch that cannot run.
  void Skip(const Launch& launch, const SharedOutcome& failure, bool is_new);
  // Pins what a replay was given. Returns false if that must go launch by launch.
  bool PrepareReplay(const Recording& recording, absl::Span<const Tensor> given, Pins& pins);
  // Gives each its address, and orders it on the stream. Nothing is changed if this fails.
  absl::Status BindOperands(Launch& launch, Stream& stream, absl::Span<const Launch> window,
                            absl::Span<const int> members);
  std::string NameOf(const Stream& stream) const;

  const std::vector<Device*> devices_;
  const std::vector<Streams> streams_;  // For each device.
  const std::unique_ptr<Spiller> own_spiller_;
  Spiller& spiller_;
  const std::shared_ptr<Tenant> tenant_;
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
