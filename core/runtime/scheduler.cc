#include "core/runtime/scheduler.h"

#include <algorithm>
#include <utility>
#include <variant>

#include "absl/strings/str_cat.h"

namespace tensord {
namespace {

// A long backward pass should not leave its list's memory with the session for good.
constexpr size_t kKeptListCapacity = 4096;

bool LacksMemory(const std::shared_ptr<Storage>& storage) {
  return storage && storage->data() == nullptr;
}

}  // namespace

Scheduler::Scheduler(absl::Span<Device* const> devices)
    : devices_(devices.begin(), devices.end()), accounts_(devices.size()) {
  for (Device* device : devices_) {
    streams_.push_back({device->NewStream(), device->NewStream(), device->NewStream()});
  }
}

Scheduler::~Scheduler() {
  Cancel();
  pending_.clear();
  DrainStreams();
  for (Device* device : devices_) {
    for (const Streams& streams : streams_) {
      for (Stream* stream : streams.all()) device->allocator().Forget(*stream);
    }
  }
}

absl::StatusOr<std::shared_ptr<Storage>> Scheduler::NewStorage(Device& device, int64_t bytes) {
  if (const int64_t capacity = device.allocator().capacity(); bytes > capacity) {
    return absl::ResourceExhaustedError(absl::StrCat("out of memory: cannot allocate ", bytes,
                                                     " bytes on ", device.name(), ", which has ",
                                                     capacity));
  }
  return std::make_shared<Storage>(device, bytes, next_serial_++, accounts_[IndexOf(device)]);
}

void Scheduler::Withdraw(uint64_t mark) {
  for (; !pending_.empty() && submitted_ > mark; --submitted_) pending_.pop_back();
}

void Scheduler::FlushFor(const Storage& storage) {
  DispatchPending(!pending_.empty() && pending_.back().writes[0].get() == &storage);
}

void Scheduler::DispatchPending(bool awaited) {
  for (size_t i = 0; i < pending_.size(); ++i) {
    Launch& launch = pending_[i];
    while (i + 1 < pending_.size() && AbsorbCopy(launch, pending_[i + 1])) {
      pending_[++i].reads.clear();
      pending_[i].writes.clear();
    }
    Dispatch(launch, awaited);
    // Letting go now frees dead operands for the very next launch.
    launch.reads.clear();
    launch.writes.clear();
  }
  pending_.clear();
  if (pending_.capacity() > kKeptListCapacity) pending_.shrink_to_fit();
  faults_.Advance();
}

absl::StatusOr<Event> Scheduler::Upload(std::string bytes, Storage& storage, int64_t offset) {
  if (bytes.empty()) return Event{};
  Stream& stream = *StreamsOf(storage.device()).upload;
  TD_RETURN_IF_ERROR(Bind(storage, stream));
  storage.OrderWrite(stream);
  storage.NoteWrite(stream.Upload(std::move(bytes), storage.data() + offset));
  return storage.last_write();
}

absl::Status Scheduler::Download(Storage& storage, int64_t offset, absl::Span<char> destination) {
  FlushFor(storage);
  faults_.Settle();
  TD_RETURN_IF_ERROR(storage.poison());
  if (destination.empty()) return health();
  // This thread has to wait anyway, and doing so here leaves the copy stream idle and quick.
  storage.last_write().Await();
  StreamsOf(storage.device()).download->Download(storage.data() + offset, destination).Await();
  return health();
}

absl::Status Scheduler::Quiesce(Storage& storage) {
  FlushFor(storage);
  faults_.Settle();
  TD_RETURN_IF_ERROR(storage.poison());
  storage.AwaitAccesses();
  return health();
}

void Scheduler::ReportLate(const absl::Status& error) {
  Flush();
  faults_.NoteRefusal(error, nullptr);
}

void Scheduler::Poison(Storage& storage, const absl::Status& error) {
  Flush();
  faults_.NoteRefusal(error, &storage);
}

absl::Status Scheduler::TakeLateError() {
  Flush();
  faults_.Settle();
  TD_RETURN_IF_ERROR(health());
  return faults_.TakeError();
}

absl::Status Scheduler::Drain() {
  DispatchPending(/*awaited=*/true);
  DrainStreams();
  return health();
}

void Scheduler::Cancel() {
  cancelled_ = true;
  for (const Streams& streams : streams_) {
    for (Stream* stream : streams.all()) stream->Cancel();
  }
}

absl::Status Scheduler::health() const {
  for (const Streams& streams : streams_) {
    for (Stream* stream : streams.all()) TD_RETURN_IF_ERROR(stream->health());
  }
  return cancelled_ ? absl::CancelledError("the session has ended") : absl::OkStatus();
}

size_t Scheduler::IndexOf(const Device& device) const {
  return std::find(devices_.begin(), devices_.end(), &device) - devices_.begin();
}

Stream& Scheduler::StreamFor(const Launch& launch) const {
  const auto* transfer = std::get_if<TransferKernel>(&launch.task.kernel);
  if (transfer == nullptr) return *StreamsOf(launch.writes[0]->device()).compute;
  return transfer->to->is_host() ? *StreamsOf(*transfer->from).download
                                 : *StreamsOf(*transfer->to).upload;
}

void Scheduler::DrainStreams() const {
  for (const Streams& streams : streams_) {
    for (Stream* stream : streams.all()) stream->Drain();
  }
}

absl::Status Scheduler::Bind(Storage& storage, Stream& stream) const {
  if (storage.Bind(stream).ok()) return absl::OkStatus();
  // Freed blocks may only be waiting for this session's own work.
  DrainStreams();
  absl::Status bound = storage.Bind(stream);
  // A device that has failed gives no memory either, and that is then the cause to report.
  return bound.ok() || health().ok() ? bound : health();
}

void Scheduler::Dispatch(Launch& launch, bool awaited) {
  Stream& stream = StreamFor(launch);
  // An input lacks memory if the launch that should have written it was skipped, so it is poisoned.
  absl::Status ready;
  if (std::ranges::any_of(launch.reads, LacksMemory))
    ready = absl::InternalError("an input was never computed");
  for (const std::shared_ptr<Storage>& output : launch.writes) {
    if (ready.ok()) ready = Bind(*output, stream);
  }
  if (!ready.ok()) return faults_.NoteSkipped(launch, ready);

  Task& task = launch.task;
  for (size_t i = 0; i < launch.reads.size(); ++i) {
    if (!launch.reads[i]) continue;
    launch.reads[i]->OrderRead(stream);
    task.inputs[i].base = launch.reads[i]->data();
  }
  for (size_t i = 0; i < launch.writes.size(); ++i) {
    launch.writes[i]->OrderWrite(stream);
    task.outputs[i].base = launch.writes[i]->data();
  }

  const bool can_fail = FaultLog::CanFail(launch);
  if (can_fail) task.fault = stream.NewFault();
  faults_.Note(launch);
  const Event event = stream.Run(std::move(task), awaited);
  if (can_fail) faults_.Started(event);

  for (const std::shared_ptr<Storage>& input : launch.reads) {
    if (input) input->NoteRead(event);
  }
  for (const std::shared_ptr<Storage>& output : launch.writes) output->NoteWrite(event);
  kernel_launches_.fetch_add(1, std::memory_order_relaxed);
}

}  // namespace tensord
