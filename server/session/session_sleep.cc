// The part of Session that stops it, saves it and makes it again.
#include <algorithm>
#include <utility>

#include "core/autograd/tape.h"
#include "server/session/session.h"

namespace tensord::server {

bool Session::IsPaused() const {
  const When when = pause_.load(std::memory_order_relaxed);
  return when == When::kNow || (when == When::kOffTape && !has_open_tape());
}

bool Session::IsQuiet() {
  if (!mutex_.try_lock()) return false;
  const bool has_pending = scheduler_.pending() > 0;
  if (has_pending) FlushAt(absl::Now());
  mutex_.unlock();
  return !has_pending && !scheduler_.is_working();
}

void Session::Abandon() {
  scheduler_.Interrupt();
  was_abandoned_ = true;
}

void Session::Rouse() {
  if (std::exchange(is_asleep_, false)) scheduler_.SetAsleep(false);
  if (!was_abandoned_.load(std::memory_order_relaxed) || !was_abandoned_.exchange(false)) return;
  Recover();
  scheduler_.ReportLate(absl::FailedPreconditionError(
      "work was cancelled, as it was still running when the session had to sleep or the daemon to "
      "stop; the tensors that it was to write hold an error"));
}

void Session::Recover() {
  const absl::Status health = scheduler_.health();
  scheduler_.Recover();
  if (!health.ok()) LeaveGroups(health);
}

void Session::LeaveGroups(const absl::Status& cause) {
  for (const auto& [number, communicator] : std::exchange(context_.groups, {}))
    scheduler_.Signal(
        {.communicator = communicator, .kind = CollectiveKernel::Kind::kLeave, .cause = cause});
}

absl::Status Session::Spill(StoragePool::Health health) {
  absl::MutexLock lock(mutex_);
  TD_RETURN_IF_ERROR(health());
  Rouse();
  Recover();  // The client may have left between Cancel and `recover`.
  LeaveGroups(absl::FailedPreconditionError("its client has gone, or its daemon is stopping"));
  TD_RETURN_IF_ERROR(scheduler_.Drain());
  int64_t bytes = 0;
  for (const Device* device : scheduler_.devices()) bytes += scheduler_.account(*device).live();
  TD_RETURN_IF_ERROR(shared_.spill->CheckFits(bytes));
  TD_RETURN_IF_ERROR(scheduler_.SpillAll(health));
  scheduler_.SetAsleep(is_asleep_ = true);
  return absl::OkStatus();
}

bool Session::HasLiveTape() {
  absl::MutexLock lock(mutex_);
  return std::ranges::any_of(handles_.all(), [](const auto& handle) {
    if (!handle.second.ok()) return false;
    const Tensor& root = RootOf(*handle.second);
    return !IsLeaf(root) && !root.history().node->is_spent;
  });
}

absl::Status Session::Save(SessionImage& image,
                           absl::FunctionRef<absl::Status(ImageWriter&)> save_more) {
  absl::MutexLock lock(mutex_);
  image.file = file_;
  ImageWriter writer(scheduler_, image, shared_.residents.All());
  image::Record record;
  image::Settings& settings = *record.mutable_settings();
  settings.set_seed(context_.generator.seed);
  settings.set_drawn(context_.generator.drawn);
  settings.set_allow_tf32(context_.allow_tf32);
  settings.set_vmap_levels(context_.levels_made);
  settings.set_next_serial(scheduler_.next_serial());
  settings.set_calls(calls_);
  if (const absl::Status late = scheduler_.TakeLateError(); !late.ok())
    ToImage(late, *settings.mutable_late_error());
  TD_RETURN_IF_ERROR(writer.Add(record));

  for (const auto& [number, tensor] : handles_.all()) {
    record.mutable_handle()->Clear();
    record.mutable_handle()->set_number(number);
    if (tensor.ok()) {
      TD_ASSIGN(const uint64_t saved, writer.Add(*tensor));
      record.mutable_handle()->set_tensor(saved);
    } else {
      ToImage(tensor.status(), *record.mutable_handle()->mutable_error());
    }
    TD_RETURN_IF_ERROR(writer.Add(record));
  }
  TD_RETURN_IF_ERROR(transfers_.SaveUploads(writer));
  TD_RETURN_IF_ERROR(interpreter_.SavePrograms(writer));
  TD_RETURN_IF_ERROR(save_more(writer));
  TD_RETURN_IF_ERROR(writer.Finish());
  image.file = file_->Freeze();
  return absl::OkStatus();
}

absl::Status Session::Restore(const SessionImage& image,
                              absl::FunctionRef<absl::Status(const image::Record&)> restore_other) {
  absl::MutexLock lock(mutex_);
  scheduler_.SetAsleep(is_asleep_ = true);  // What its user has taken meanwhile must not stop it.
  ImageReader reader(scheduler_, image);
  TD_RETURN_IF_ERROR(reader.Read([&](const image::Record& record) {
    mutex_.AssertHeld();
    const bool is_own =
        record.has_settings() || record.has_handle() || record.has_upload() || record.has_define();
    return is_own ? Restore(record, reader) : restore_other(record);
  }));
  TD_RETURN_IF_ERROR(scheduler_.Drain());
  file_->Thaw(reader.extents());
  Rouse();
  return absl::OkStatus();
}

absl::Status Session::Restore(const image::Record& record, const ImageReader& reader) {
  if (record.has_settings()) {
    const image::Settings& settings = record.settings();
    context_.generator = {settings.seed(), settings.drawn()};
    context_.allow_tf32 = settings.allow_tf32();
    context_.levels_made = settings.vmap_levels();
    scheduler_.SkipToSerial(settings.next_serial());
    calls_ = settings.calls();
    if (settings.has_late_error()) scheduler_.ReportLate(FromImage(settings.late_error()));
    return absl::OkStatus();
  }
  if (record.has_define()) {
    v1::Define define;
    if (!define.ParseFromString(record.define())) return DamagedImage("a program does not parse");
    return interpreter_.Define(define);
  }
  if (record.has_upload()) {
    const image::Upload& upload = record.upload();
    TD_ASSIGN(Tensor tensor, reader.TensorNumbered(upload.tensor()));
    return transfers_.RestoreUpload(upload.handle(), std::move(tensor), upload.received());
  }
  const image::Handle& handle = record.handle();
  TD_RETURN_IF_ERROR(handles_.CheckFree(handle.number(), 1));
  if (handle.has_error()) {
    handles_.Bind(handle.number(), FromImage(handle.error()));
    return absl::OkStatus();
  }
  TD_ASSIGN(const Tensor tensor, reader.TensorNumbered(handle.tensor()));
  handles_.Bind(handle.number(), tensor);
  return absl::OkStatus();
}

}  // namespace tensord::server
