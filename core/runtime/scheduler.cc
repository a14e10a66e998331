#include "core/runtime/scheduler.h"

#include <algorithm>
#include <iterator>
#include <utility>
#include <variant>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "core/fusion/cast_forwarding.h"
#include "core/runtime/recording.h"

namespace tensord {
namespace {

// A long backward pass should not leave its list's memory with the session for good.
constexpr size_t kKeptListCapacity = 4096;

// The device starts on a long batch before all of it has been read.
constexpr size_t kMaxPending = Window::kMaxLaunches * 3 / 4;

// A pass over this much memory takes about as long as a client does to send its next ops.
constexpr int64_t kBytesWorthWaiting = 4 << 20;

// With its program and the storage of its result.
constexpr int64_t kLaunchBytes = 2 * sizeof(Launch);

// Recordings may take this much, and this part of the session's quota.
constexpr int64_t kMaxRecordingBytes = 64 << 20, kQuotaPerRecordingByte = 16;

// Beside kernels that write more than this, the op table's time is little. It then matters more
// that inputs which the client has released are freed as the program goes.
constexpr int64_t kMaxMeanBytesToReplay = 256 << 10;

using Donors = absl::InlinedVector<Storage*, 2>;

// Buffer donation: for each new output of a map, an input that dies with the map and can hand over
// its memory, which is in the cache already. `holders` counts the pointers to a storage that go
// with the launch.
Donors FindDonors(const Launch& launch, absl::FunctionRef<int64_t(const Storage*)> holders) {
  Donors donors(launch.writes.size());
  const auto* map = std::get_if<MapKernel>(&launch.task.kernel);
  for (size_t o = map && map->combine; map != nullptr && o < launch.writes.size(); ++o) {
    const Storage& output = *launch.writes[o];
    for (size_t i = 0; i < launch.reads.size() && !output.is_bound() && !donors[o]; ++i) {
      Storage* input = launch.reads[i].get();
      if (input != nullptr && input->bytes() == output.bytes() && !input->adopted() &&
          static_cast<const Region&>(launch.task.inputs[i]) == launch.task.outputs[o] &&
          launch.reads[i].use_count() == holders(input) && std::ranges::count(donors, input) == 0) {
        donors[o] = input;
      }
    }
  }
  return donors;
}

bool IsMap(const Launch& launch) { return std::holds_alternative<MapKernel>(launch.task.kernel); }

bool LacksMemory(const std::shared_ptr<Storage>& storage) {
  return storage && !storage->is_bound();
}

Task CopyOf(const Storage& source, const Storage& target) {
  const Region bytes = {DType::kUInt8, ContiguousLayout({source.bytes()})};
  MapKernel copy;
  copy.program.Load(0, bytes.dtype);
  return {std::move(copy), {{bytes, source.data()}}, {{bytes, target.data()}}};
}

// For a profile. Each is named once, however many launches it made.
std::string OpsOf(absl::Span<const Launch> window, absl::Span<const int> members) {
  std::vector<std::string> names;
  for (const int member : members) {
    const Origin& origin = window[member].origin;
    std::string name =
        origin.derived.empty() ? std::string(origin.op) : absl::StrCat(origin.derived, ".backward");
    if (std::ranges::count(names, name) == 0) names.push_back(std::move(name));
  }
  return absl::StrJoin(names, " ");
}

}  // namespace

Scheduler::Scheduler(absl::Span<Device* const> devices, bool fuses, int64_t quota, Sharing sharing)
    : devices_(devices.begin(), devices.end()),
      streams_(NewStreams(devices, sharing.user)),
      own_spiller_(sharing.spiller == nullptr ? std::make_unique<Spiller>(devices) : nullptr),
      spiller_(own_spiller_ ? *own_spiller_ : *sharing.spiller),
      tenant_(spiller_.Admit(sharing.user, quota, sharing.space)),
      overhead_(tenant_->pools[0].account()),
      interruption_(AllStreams()),
      recordings_(std::min(kMaxRecordingBytes,
                           tenant_->pools[0].account().quota() / kQuotaPerRecordingByte)) {
  if (fuses) fuser_.emplace();
}

Scheduler::~Scheduler() {
  Cancel();
  pending_.clear();
  DrainStreams();
  borrowed_.clear();
  for (Device* device : devices_) {
    for (Stream* stream : AllStreams()) device->allocator().Forget(*stream);
  }
}

absl::StatusOr<std::shared_ptr<Storage>> Scheduler::NewStorage(Device& device, int64_t bytes,
                                                               int64_t examples) {
  StoragePool& pool = PoolOf(device);
  TD_RETURN_IF_ERROR(pool.account().CheckSize(bytes));
  TD_RETURN_IF_ERROR(CheckGrowth());
  return std::make_shared<Storage>(pool, bytes, examples, next_serial_++);
}

std::shared_ptr<Storage> Scheduler::Recreate(Device& device, int64_t bytes, int64_t examples,
                                             uint64_t serial) {
  return std::make_shared<Storage>(PoolOf(device), bytes, examples, serial);
}

std::shared_ptr<Storage> Scheduler::Borrow(Device& device, std::shared_ptr<std::byte> memory,
                                           int64_t bytes, Loan loan) {
  auto storage = std::make_shared<Storage>(PoolOf(device), bytes, 1, next_serial_++);
  storage->Borrow(std::move(memory), loan);
  return borrowed_.emplace_back(std::move(storage));
}

absl::Status Scheduler::EndLoan(const std::shared_ptr<Storage>& storage) {
  // Ops refuse such a write earlier, with a better message. This check protects other sessions if
  // one does not.
  if (storage->read_only()) return absl::InternalError("an output is read-only");
  if (!storage->is_borrowed() || storage->bytes() == 0) return absl::OkStatus();
  Stream& stream = *StreamsOf(storage->device()).compute;
  EndCollection();
  const auto original =
      std::make_shared<Storage>(storage->pool(), storage->bytes(), 1, storage->serial());
  original->TakeLoan(*storage);
  if (absl::Status bound = Bind(*storage, stream); !bound.ok()) {
    storage->TakeLoan(*original);
    return bound;
  }
  std::ranges::replace(borrowed_, storage, original);
  storage->OrderWrite(stream);
  latest_ = stream.Run(CopyOf(*original, *storage), /*awaited=*/false);
  original->NoteRead(latest_);
  storage->NoteWrite(latest_);
  return absl::OkStatus();
}

absl::Status Scheduler::CheckGrowth() {
  TD_RETURN_IF_ERROR(interruption_.status());
  return CoverOverhead();
}

absl::Status Scheduler::CoverOverhead() {
  if (overhead_.Cover(OwnBytes()).ok()) return absl::OkStatus();
  Pins none;
  auto cover = [this] { return overhead_.Cover(OwnBytes()); };
  if (tenant_->pools[0].account().TakeShortfall() > 0 && WithRoom(none, cover).ok())
    return absl::OkStatus();
  ForgetPlans();
  return cover();
}

void Scheduler::ForgetPlans() {
  if (fuser_) fuser_->ForgetPlans();
  recordings_.ForgetAll();
}

int64_t Scheduler::OwnBytes() const {
  return std::ssize(pending_) * kLaunchBytes + std::ssize(borrowed_) * int64_t{sizeof(Storage)} +
         faults_.bytes() + recordings_.bytes() + (fuser_ ? fuser_->bytes() : 0);
}

bool Scheduler::IsWorthWaiting() const {
  if (!fuser_ || pending_.empty()) return false;
  const Launch& last = pending_.back();
  const Launch& last_map = pending_.end()[IsMap(last) || pending_.size() == 1 ? -1 : -2];
  return IsWideningCast(last_map) ||
         (IsMap(last) && last.writes[0]->bytes() >= kBytesWorthWaiting) ||
         (latest_.stream == &StreamFor(last) && !latest_.Reached());
}

void Scheduler::Withdraw(uint64_t mark) {
  for (; !pending_.empty() && submitted_ > mark; --submitted_) pending_.pop_back();
}

void Scheduler::FlushFor(const Storage& storage) {
  DispatchPending(pending_.size(),
                  !pending_.empty() && pending_.back().writes[0].get() == &storage);
}

void Scheduler::FlushIfFull() {
  if (pending_.size() < kMaxPending) return;
  DispatchPending(CutBefore(pending_.size() - kMaxPending, pending_.size()), /*awaited=*/false);
}

// Cuts at a launch that is not a map, since few groups span one. Such cuts depend only on the
// launches, so a steady loop repeats its windows and reuses their plans. A cast stays with the
// product that it may feed.
size_t Scheduler::CutBefore(size_t first, size_t limit) const {
  for (size_t cut = limit - 1; cut > first + Window::kMaxLaunches / 8; --cut) {
    if (!IsMap(pending_[cut])) return cut - IsWideningCast(pending_[cut - 1]);
  }
  return limit;
}

void Scheduler::DispatchPending(size_t count, bool awaited) {
  ++flushes_;
  if (count > 0) tenant_->active_at.store(absl::GetCurrentTimeNanos(), std::memory_order_relaxed);
  for (size_t first = 0, end = 0; first < count; first = end) {
    end = count - first <= Window::kMaxLaunches ? count
                                                : CutBefore(first, first + Window::kMaxLaunches);
    const absl::Span<Launch> window = absl::MakeSpan(pending_).subspan(first, end - first);
    auto dispatch = [&](Launch& launch, absl::Span<const int> members) {
      const bool is_last = first + members.back() + 1 == count;
      return Dispatch(launch, awaited && is_last, window, members);
    };
    if (fuser_) {
      fuser_->Run(window, dispatch);
      fusion_plans_.store(fuser_->plans_made(), std::memory_order_relaxed);
      continue;
    }
    for (int i = 0; i < std::ssize(window); ++i) {
      dispatch(window[i], {i});
      window[i].ReleaseStorages();
    }
  }
  EndCollection();
  pending_.erase(pending_.begin(), pending_.begin() + static_cast<ptrdiff_t>(count));
  if (pending_.capacity() > kKeptListCapacity) pending_.shrink_to_fit();
  if (recorder_ == nullptr) faults_.Advance();
  TrimOverhead();
}

void Scheduler::TrimOverhead() {
  std::erase_if(borrowed_, [](const std::shared_ptr<Storage>& storage) {
    return storage.use_count() == 1 && storage->IsIdle();
  });
  overhead_.Trim(OwnBytes());
}

bool Scheduler::IsWorthRecording() {
  if (pending_.empty()) return false;
  const Account& own = account(pending_[0].writes[0]->device());
  int64_t room = own.quota() - own.live() - own.overhead();
  int64_t allowance = std::ssize(pending_) * kMaxMeanBytesToReplay;
  for (const Launch& launch : pending_) {
    for (const std::shared_ptr<Storage>& output : launch.writes) {
      if (!LacksMemory(output)) continue;
      room -= output->bytes();
      if (!IsWideningCast(launch)) allowance -= output->bytes();  // Fusion drops most of those.
      if (room < 0 || allowance < 0) return false;
    }
  }
  SettleChecks();
  return std::ranges::all_of(pending_, [](const Launch& launch) {
    return std::ranges::all_of(launch.reads, [](const auto& x) { return !x || x->poison().ok(); });
  });
}

std::shared_ptr<const Recording> Scheduler::Record(Recorder recorder,
                                                   absl::Span<const Tensor> results) {
  if (pending_.empty()) return nullptr;
  Device& device = pending_[0].writes[0]->device();
  Stream& stream = *StreamsOf(device).compute;
  if (std::ranges::any_of(pending_, [&](const Launch& x) { return &StreamFor(x) != &stream; }))
    return nullptr;
  SettleChecks();
  recorder.Begin(faults_);
  recorder_ = &recorder;
  Flush();
  if (std::exchange(recorder_, nullptr) == nullptr) return nullptr;
  return std::move(recorder).Finish(results, device, stream);
}

bool Scheduler::PrepareReplay(const Recording& recording, absl::Span<const Tensor> given,
                              Pins& pins) {
  if (profiler_ || tenant_->holds > 0 || !CheckGrowth().ok()) return false;
  for (size_t i = 0; i < given.size(); ++i) {
    if (!recording.given[i].is_used) continue;
    const std::shared_ptr<Storage>& storage = given[i].storage();
    interruption_.PoisonIfLost(*storage);
    // The recorded guards know only of the recorded faults.
    if (!faults_.OpenChecks(storage->outcome()).empty()) SettleChecks();
    pins.Add(*storage);
    if (!storage->poison().ok() || storage->data() == nullptr) return false;
    if (recording.given[i].is_written && !EndLoan(storage).ok()) return false;
  }
  return true;
}

std::optional<std::vector<Tensor>> Scheduler::Replay(
    const std::shared_ptr<const Recording>& recording, absl::Span<const Tensor> given) {
  Stream& stream = *StreamsOf(*recording->device).compute;
  std::vector<std::shared_ptr<Storage>> made;
  Pins pins;
  if (!PrepareReplay(*recording, given, pins)) return std::nullopt;
  std::vector<Storage*> blocks(given.size());
  for (size_t i = 0; i < given.size(); ++i)
    blocks[i] = recording->given[i].is_used ? given[i].storage().get() : nullptr;
  StoragePool& pool = PoolOf(*recording->device);
  for (const int64_t bytes : recording->new_bytes) {
    blocks.push_back(
        made.emplace_back(std::make_shared<Storage>(pool, bytes, 1, next_serial_++)).get());
    pins.Add(*blocks.back());
    if (!Bind(*blocks.back(), stream).ok()) return std::nullopt;
  }
  auto is_written = [&](size_t b) { return b >= given.size() || recording->given[b].is_written; };

  Sequence::Bindings bindings = {std::vector<std::byte*>(blocks.size())};
  for (size_t b = 0; b < blocks.size(); ++b) {
    if (blocks[b] == nullptr) continue;
    is_written(b) ? blocks[b]->OrderWrite(stream) : blocks[b]->OrderRead(stream);
    bindings.blocks[b] = blocks[b]->data();
  }
  std::vector<std::shared_ptr<Fault>> faults(recording->faults.size());
  std::ranges::generate(faults, [&] { return stream.NewFault(); });
  bindings.faults = faults;
  tenant_->active_at.store(absl::GetCurrentTimeNanos(), std::memory_order_relaxed);
  latest_ = recording->sequence->Run(std::move(bindings));
  for (size_t b = 0; b < blocks.size(); ++b) {
    if (blocks[b] == nullptr) continue;
    is_written(b) ? blocks[b]->NoteWrite(latest_) : blocks[b]->NoteRead(latest_);
  }
  kernel_launches_.fetch_add(recording->launches, std::memory_order_relaxed);
  replays_.fetch_add(1, std::memory_order_relaxed);

  const uint64_t first_check = faults_.next_number();
  for (size_t f = 0; f < faults.size(); ++f)
    faults_.Add({std::move(faults[f]), latest_, recording->device, recording->faults[f]});
  auto awaiting = [&](absl::Span<const int> numbers) {
    std::vector<uint64_t> checks;
    for (const int number : numbers) checks.push_back(first_check + number);
    return faults_.Awaiting(std::move(checks));
  };
  for (size_t i = 0; i < given.size(); ++i) {
    const Recording::Given& use = recording->given[i];
    given[i].storage()->BumpVersion(use.versions);
    if (use.is_written) given[i].storage()->set_outcome(awaiting(use.faults));
  }
  std::vector<Tensor> results;
  for (const auto& [block, region, numbers] : recording->results) {
    const int64_t own = block - std::ssize(given);
    if (own >= 0) made[own]->set_outcome(awaiting(numbers));
    results.emplace_back(own < 0 ? given[block].storage() : made[own], region.dtype, region.layout);
  }
  return results;
}

absl::StatusOr<Event> Scheduler::Upload(std::string bytes, Storage& storage, int64_t offset) {
  if (bytes.empty()) return Event{};
  Stream& stream = *StreamsOf(storage.device()).upload;
  tenant_->active_at.store(absl::GetCurrentTimeNanos(), std::memory_order_relaxed);
  Pins pins(storage);
  TD_RETURN_IF_ERROR(WithRoom(pins, [&] { return Bind(storage, stream); }));
  interruption_.PoisonIfLost(storage);
  storage.OrderWrite(stream);
  storage.NoteWrite(stream.Upload(std::move(bytes), storage.data() + offset));
  return storage.last_write();
}

absl::Status Scheduler::Settled(Storage& storage) {
  FlushFor(storage);
  faults_.Settle();
  interruption_.PoisonIfLost(storage);
  return storage.poison();
}

absl::Status Scheduler::Download(Storage& storage, int64_t offset, absl::Span<char> destination) {
  TD_RETURN_IF_ERROR(Settled(storage));
  if (destination.empty()) return health();
  // This thread has to wait anyway, and doing so here leaves the copy stream idle and quick.
  storage.last_write().Await();
  Stream& stream = *StreamsOf(storage.device()).download;
  Pins pins(storage);
  if (storage.is_spilled())
    TD_RETURN_IF_ERROR(WithRoom(pins, [&] { return Bind(storage, stream); }));
  stream.Download(storage.data() + offset, destination).Await();
  return health();
}

absl::Status Scheduler::WithContents(const std::shared_ptr<Storage>& storage, bool will_write,
                                     Spiller::Attempt use) {
  TD_RETURN_IF_ERROR(Settled(*storage));
  Pins pins(*storage);
  return WithRoom(pins, [&] {
    if (storage->is_spilled())
      TD_RETURN_IF_ERROR(Bind(*storage, *StreamsOf(storage->device()).compute));
    if (will_write) TD_RETURN_IF_ERROR(EndLoan(storage));
    storage->AwaitAccesses();
    TD_RETURN_IF_ERROR(health());
    return use();
  });
}

absl::Status Scheduler::SpillAll(StoragePool::Health health) {
  using enum StoragePool::Tier;
  ForgetPlans();
  TrimOverhead();
  for (StoragePool& pool : tenant_->pools) {
    for (const StoragePool::Tier tier : {kDevice, kHostCopy}) {
      // Another session may be moving one of them.
      while (pool.bytes_in(tier) > 0)
        TD_RETURN_IF_ERROR(pool.Evict(tier, pool.bytes_in(tier), health, kDisk).failure);
    }
  }
  return absl::OkStatus();
}

void Scheduler::SetAsleep(bool is_asleep) { spiller_.SetCounted(*tenant_, !is_asleep); }

void Scheduler::Signal(CollectiveKernel kernel) {
  Stream& stream = *StreamsOf(kernel.communicator->device()).collective;
  stream.Run({std::move(kernel)}, /*awaited=*/false);
}

void Scheduler::ReportLate(const absl::Status& error) {
  Flush();
  faults_.Report(error);
}

void Scheduler::Poison(Storage& storage, const absl::Status& error) {
  Flush();
  if (storage.poison().ok()) storage.set_outcome(Failure(error));
}

absl::Status Scheduler::TakeLateError() {
  Flush();
  faults_.Settle();
  TD_RETURN_IF_ERROR(health());
  return faults_.TakeError();
}

absl::Status Scheduler::Drain() {
  DispatchPending(pending_.size(), /*awaited=*/true);
  DrainStreams();
  TrimOverhead();
  return health();
}

void Scheduler::StartProfile() {
  StopProfile();
  profiler_ = std::make_unique<Profiler>();
}

std::unique_ptr<Profiler> Scheduler::StopProfile() {
  Flush();
  DrainStreams();
  return std::move(profiler_);
}

void Scheduler::Recover() {
  Flush();
  DrainStreams();
  faults_.Settle();
  interruption_.End();
  if (const absl::Status late = faults_.TakeError(); !late.ok() && !absl::IsAborted(late))
    faults_.Report(late);
}

absl::Status Scheduler::health() const {
  for (const Streams& streams : streams_) {
    for (Stream* stream : streams.all()) TD_RETURN_IF_ERROR(stream->health());
  }
  return interruption_.status();
}

bool Scheduler::is_working() const {
  return std::ranges::any_of(AllStreams(), [](Stream* stream) { return !stream->IsIdle(); });
}

std::vector<Scheduler::Streams> Scheduler::NewStreams(absl::Span<Device* const> devices,
                                                      std::string_view user) {
  std::vector<Streams> streams;
  for (Device* device : devices) {
    streams.push_back({device->NewStreamFor(user), device->NewStream(), device->NewStream(),
                       device->NewStream()});
  }
  return streams;
}

std::vector<Stream*> Scheduler::AllStreams() const {
  std::vector<Stream*> all;
  for (const Streams& streams : streams_) std::ranges::copy(streams.all(), std::back_inserter(all));
  return all;
}

size_t Scheduler::IndexOf(const Device& device) const {
  return std::find(devices_.begin(), devices_.end(), &device) - devices_.begin();
}

Stream& Scheduler::StreamFor(const Launch& launch) const {
  if (std::holds_alternative<CollectiveKernel>(launch.task.kernel))
    return *StreamsOf(launch.writes[0]->device()).collective;
  const auto* transfer = std::get_if<TransferKernel>(&launch.task.kernel);
  if (transfer == nullptr) return *StreamsOf(launch.writes[0]->device()).compute;
  return transfer->to->is_host() ? *StreamsOf(*transfer->from).download
                                 : *StreamsOf(*transfer->to).upload;
}

// Only the stream that was used last can be holding tasks back.
void Scheduler::EndCollection() {
  if (latest_.stream != nullptr) latest_.stream->EndCollection();
}

void Scheduler::DrainStreams() {
  EndCollection();
  for (const Streams& streams : streams_) {
    for (Stream* stream : streams.all()) stream->Drain();
  }
  for (StoragePool& pool : tenant_->pools) pool.account().NoteDrained();
}

void Scheduler::SettleChecks() {
  EndCollection();
  faults_.Settle();
}

absl::Status Scheduler::WithRoom(Pins& pins, Spiller::Attempt attempt) {
  if (tenant_->holds.load(std::memory_order_relaxed) == 0) {
    if (absl::Status done = attempt(); !absl::IsResourceExhausted(done)) return done;
  }
  // Freed blocks may only be waiting for this session's own work.
  pins.Release();
  DrainStreams();
  absl::Status done = spiller_.MakeRoom(*tenant_, pins, attempt, [this] { return health(); });
  if (!absl::IsResourceExhausted(done)) return done;
  recordings_.ForgetAll();
  overhead_.Trim(OwnBytes());
  if (attempt().ok()) return absl::OkStatus();
  // A device that has failed gives no memory either, and that is then the cause to report.
  return health().ok() ? done : health();
}

absl::Status Scheduler::Bind(Storage& storage, Stream& stream) {
  if (storage.data() != nullptr) return absl::OkStatus();
  if (storage.is_spilled()) EndCollection();  // Restoring it waits for its block's earlier work.
  TD_RETURN_IF_ERROR(storage.Bind(stream, [this] { return health(); }));
  if (storage.pool().account().IsOverdrawn()) DrainStreams();
  return absl::OkStatus();
}

absl::Status Scheduler::BindOperands(Launch& launch, Stream& stream,
                                     absl::Span<const Launch> window,
                                     absl::Span<const int> members) {
  if (std::ranges::any_of(launch.reads, LacksMemory))
    return absl::InternalError("an input was never computed");
  for (const std::shared_ptr<Storage>& input : launch.reads) {
    if (input) TD_RETURN_IF_ERROR(Bind(*input, stream));
  }
  for (const std::shared_ptr<Storage>& output : launch.writes) {
    TD_RETURN_IF_ERROR(EndLoan(output));
    if (output->is_bound()) TD_RETURN_IF_ERROR(Bind(*output, stream));
  }
  auto holders = [&](const Storage* storage) {
    int64_t count = 1;
    for (size_t m = 0; m < members.size() && members.size() > 1; ++m)
      count +=
          std::ranges::count(window[members[m]].reads, storage, &std::shared_ptr<Storage>::get);
    return count;
  };
  const Donors donors = fuser_ ? FindDonors(launch, holders) : Donors(launch.writes.size());
  absl::InlinedVector<Storage*, 2> fresh;
  for (size_t o = 0; o < donors.size(); ++o) {
    Storage& output = *launch.writes[o];
    if (donors[o] != nullptr || output.is_bound()) continue;
    if (absl::Status bound = Bind(output, stream); !bound.ok()) {
      std::ranges::for_each(fresh, &Storage::Unbind);
      return bound;
    }
    fresh.push_back(&output);
  }
  for (size_t i = 0; i < launch.reads.size(); ++i) {
    if (!launch.reads[i]) continue;
    launch.reads[i]->OrderRead(stream);
    launch.task.inputs[i].base = launch.reads[i]->data();
  }
  for (size_t o = 0; o < donors.size(); ++o) {
    if (donors[o] != nullptr) launch.writes[o]->Inherit(*donors[o]);
    launch.writes[o]->OrderWrite(stream);
    launch.task.outputs[o].base = launch.writes[o]->data();
  }
  return absl::OkStatus();
}

Prognosis Scheduler::Foresee(const Launch& launch, absl::Span<const Launch> window,
                             absl::Span<const int> members) {
  bool has_doubts = false;
  auto inspect = [&](const std::shared_ptr<Storage>& storage) {
    if (!storage) return;
    interruption_.PoisonIfLost(*storage);
    if (!storage->outcome()) return;
    if (faults_.HasSucceeded(storage->outcome())) return storage->set_outcome(nullptr);
    has_doubts = true;
  };
  for (const int member : members) {
    std::ranges::for_each(window[member].reads, inspect);
    std::ranges::for_each(window[member].writes, inspect);
  }
  if (!has_doubts) return {};
  Prognosis prognosis(faults_, launch, window, members);
  const bool has_foreign_guard = std::ranges::any_of(prognosis.guards(), [&](uint64_t check) {
    return faults_[check].device != &launch.writes[0]->device();
  });
  if (prognosis.failure() || !(prognosis.must_wait() || has_foreign_guard)) return prognosis;
  // A replay cannot wait, so it gets the members one by one.
  if (recorder_ != nullptr && members.size() > 1) return prognosis;
  recorder_ = nullptr;
  SettleChecks();
  return {faults_, launch, window, members};
}

void Scheduler::Skip(const Launch& launch, const SharedOutcome& failure, bool is_new) {
  // A write that is left out is reported even if its cause has been, as nothing else shows it.
  if (is_new || (launch.preserves && launch.writes[0]->poison().ok()))
    faults_.Report(failure->error);
  for (const std::shared_ptr<Storage>& output : launch.writes) {
    if (!launch.preserves) output->set_outcome(failure);
  }
  if (const auto* collective = std::get_if<CollectiveKernel>(&launch.task.kernel)) {
    Signal({.communicator = collective->communicator,
            .kind = CollectiveKernel::Kind::kLeave,
            .cause = failure->error});
  }
}

bool Scheduler::Dispatch(Launch& launch, bool awaited, absl::Span<const Launch> window,
                         absl::Span<const int> members) {
  Stream& stream = StreamFor(launch);
  if (&stream != latest_.stream) EndCollection();
  Prognosis prognosis = Foresee(launch, window, members);
  if (prognosis.must_wait() && !prognosis.failure()) return false;

  Pins pins;
  SharedOutcome failure = prognosis.failure();
  if (!failure) {
    for (const std::shared_ptr<Storage>& input : launch.reads) {
      if (input) pins.Add(*input);
    }
    for (const std::shared_ptr<Storage>& output : launch.writes) pins.Add(*output);
    const absl::Status bound =
        WithRoom(pins, [&] { return BindOperands(launch, stream, window, members); });
    if (!bound.ok()) failure = Failure(Blame(bound, launch.origin));
  }
  if (failure) {
    if (members.size() == 1) Skip(launch, failure, /*is_new=*/!prognosis.failure());
    recorder_ = nullptr;
    return false;
  }

  if (recorder_ != nullptr) recorder_->Note(launch, prognosis.guards());
  Task& task = launch.task;
  for (const uint64_t number : prognosis.guards()) {
    const FaultLog::Check& check = faults_[number];
    if (check.event.stream != &stream && !check.event.Reached()) stream.WaitFor(check.event);
    task.guards.push_back(check.fault);
  }
  std::optional<FaultLog::Check> check;
  if (CanFail(task.kernel)) {
    task.fault = stream.NewFault();
    check = {task.fault, {}, &launch.writes[0]->device(), FaultLog::Meaning(launch)};
  }
  const bool collects = launch.recurs && !launch.writes[0]->device().is_host();
  auto run = [&] {
    return collects ? stream.Collect(std::move(task)) : stream.Run(std::move(task), awaited);
  };
  const Event event =
      profiler_ ? profiler_->Time(OpsOf(window, members), NameOf(stream), stream, run) : run();

  prognosis.Apply();
  if (check) {
    check->event = event;
    const SharedOutcome own = faults_.Awaiting({faults_.Add(*std::move(check))});
    for (const std::shared_ptr<Storage>& output : launch.writes) {
      if (!launch.preserves) output->set_outcome(faults_.Join(output->outcome(), own));
    }
  }
  for (const std::shared_ptr<Storage>& input : launch.reads) {
    if (input) input->NoteRead(event);
  }
  for (const std::shared_ptr<Storage>& output : launch.writes) output->NoteWrite(event);
  latest_ = event;
  kernel_launches_.fetch_add(1, std::memory_order_relaxed);
  return true;
}

std::string Scheduler::NameOf(const Stream& stream) const {
  static constexpr std::array kPurposes = {" compute", " upload", " download", " collective"};
  for (size_t d = 0; d < devices_.size(); ++d) {
    for (size_t s = 0; s < kPurposes.size(); ++s) {
      if (streams_[d].all()[s] == &stream) return absl::StrCat(devices_[d]->name(), kPurposes[s]);
    }
  }
  return "";
}

}  // namespace tensord
