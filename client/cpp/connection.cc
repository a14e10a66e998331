#include "client/cpp/connection.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <deque>
#include <functional>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "client/cpp/channel.h"
#include "client/cpp/release.h"
#include "google/protobuf/io/coded_stream.h"

namespace tensord::internal {
namespace {

constexpr uint32_t kProtocolVersion = 1;
// A batch leaves at this size. One more command of the largest size keeps it under gRPC's limit.
constexpr size_t kBatchBytes = 64 << 10;
constexpr size_t kMaxCommandBytes = 2 << 20;
constexpr size_t kScratchBytes = 2048;  // Most commands are built within this.
constexpr uint64_t kMaxUnacknowledged = 8;
constexpr absl::Duration kIdleTime = absl::Milliseconds(1);
constexpr absl::Duration kOpenTimeout = absl::Seconds(10);
constexpr absl::Duration kCloseTimeout = absl::Seconds(2), kCancelTimeout = absl::Seconds(20);
// Waits fail once the daemon has been out of reach for its lease, and this much more. The attempts
// go on, and each later wait gives them this long.
constexpr absl::Duration kGrace = absl::Seconds(2);
constexpr absl::Duration kRestartTime = absl::Minutes(10);  // If it has said that it will be back.
constexpr size_t kMaxBytesWhileAway = 3 << 19;  // With one more command, this still fits a batch.
// So many calls in a row that are accepted, and soon cut with nothing done, are a refusal.
constexpr int kMaxFutileCalls = 30;
constexpr absl::Duration kFutileTime = absl::Seconds(10);
constexpr absl::Duration kRetryTime = absl::Milliseconds(20);
constexpr int kMaxRetries = 20;

bool ReportsLateErrors(const v1::Command& command) {
  return command.has_call() || command.has_read() || command.has_synchronize() ||
         command.has_define() || command.has_publish();
}

// A batch of one release. Its last eight bytes are the handle.
std::string ReleaseTemplate() {
  v1::Batch batch;
  batch.add_commands()->set_release(0);
  return batch.SerializeAsString();
}

// For `tensorctl top`. The protocol takes only valid UTF-8.
void Introduce(v1::Client& client) {
  auto printable = [](std::string text) {
    std::ranges::replace_if(text, std::not_fn(absl::ascii_isprint), '?');
    return text;
  };
  std::array<char, 256> host = {};
  gethostname(host.data(), host.size() - 1);
  client.set_host(printable(host.data()));
  client.set_process(getpid());
  client.set_program(printable(program_invocation_short_name));
}

class GrpcConnection final : public Connection {
 public:
  explicit GrpcConnection(Channel channel)
      : channel_(std::move(channel)), carrier_([this] { Carry(); }) {}

  ~GrpcConnection() override {
    absl::ReleasableMutexLock lock(mutex_);
    const bool is_held = !session_.empty();
    failure_.Update(absl::CancelledError("the session is closed"));
    if (call_) call_->TryCancel();
    lock.Release();
    carrier_.join();
    if (!is_held) return;
    v1::CloseRequest request;
    v1::CloseResponse response;
    request.set_session(session());
    // If this fails, the lease will end the session.
    channel_.stub().Close(channel_.NewCall(kCloseTimeout).get(), request, &response);
  }

  absl::Status AwaitOpening() {
    auto settled = [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
      return !session_.empty() || !failure_.ok();
    };
    absl::MutexLock lock(mutex_);
    if (mutex_.AwaitWithTimeout(absl::Condition(&settled), kOpenTimeout)) return failure_;
    return absl::UnavailableError(absl::StrCat("nothing at ", channel_.address(),
                                               " answered as tensord within ",
                                               absl::FormatDuration(kOpenTimeout)));
  }

  void Send(Site site, Writer write) override {
    absl::MutexLock lock(mutex_);
    Enqueue([&](v1::Command& command) {
      mutex_.AssertHeld();
      write(command);
      if (command.has_call()) command.mutable_call()->set_site(NumberOf(site));
    });
  }

  // Half of all commands are these, so each patches a template instead of building a message.
  void Release(uint64_t handle) override {
    absl::MutexLock lock(mutex_);
    if (!AwaitRoom()) return;
    pending_ += release_template_;
    google::protobuf::io::CodedOutputStream::WriteLittleEndian64ToArray(
        handle, reinterpret_cast<uint8_t*>(&pending_[pending_.size() - sizeof(handle)]));
  }

  absl::StatusOr<v1::Reply> Ask(Writer write) override {
    absl::MutexLock lock(mutex_);
    const uint64_t tag = ++last_tag_;
    bool reports_late_errors = false;
    const bool is_queued = Enqueue([&](v1::Command& command) {
      write(command);
      command.set_tag(tag);
      reports_late_errors = ReportsLateErrors(command);
      round_trips_ += !command.has_stats();
    });
    if (!is_queued) return failure_.ok() ? std::exchange(late_error_, {}) : failure_;
    urgent_ = true;
    std::optional<v1::Reply> reply;
    waiting_[tag] = &reply;
    absl::Status answered = AwaitDaemon([&] { return reply.has_value(); });
    if (!answered.ok()) {
      waiting_[tag] = nullptr;  // If the daemon comes back, its reply may carry a late error.
      return answered;
    }
    if (reply->has_error()) return ToStatus(reply->error());
    if (reports_late_errors && !late_error_.ok()) return std::exchange(late_error_, {});
    return *std::move(reply);
  }

  uint64_t NumberFor(Site site) override {
    absl::MutexLock lock(mutex_);
    return NumberOf(site);
  }

  void ReportLate(const absl::Status& error) override {
    absl::MutexLock lock(mutex_);
    late_error_.Update(error);
  }

  absl::Status Cancel() override {
    v1::CancelRequest request;
    v1::CancelResponse response;
    request.set_session(session());
    for (int failures = 0;; ++failures) {
      const absl::Status status = FromGrpc(
          channel_.stub().Cancel(channel_.NewCall(kCancelTimeout).get(), request, &response));
      if (status.ok()) return Ask([](v1::Command& command) { command.mutable_recover(); }).status();
      if (absl::Status given_up = AwaitRetry(status, failures); !given_up.ok()) return given_up;
    }
  }

  const Channel& channel() const override { return channel_; }

  std::string session() override {
    absl::MutexLock lock(mutex_);
    return session_;
  }

  void CountRoundTrip() override { ++round_trips_; }

  Pace* PaceOf(bool is_upload) override {
    absl::MutexLock lock(mutex_);
    // Release 0.1.0, which does not name itself, takes no upload in parts.
    const bool is_paced = !daemon_release_.empty() && !channel_.address().starts_with("unix:");
    return is_paced ? &paces_[is_upload] : nullptr;
  }

  absl::Status AwaitRetry(const absl::Status& failure, int failures) override {
    absl::SleepFor(kRetryTime);  // The stream may be about to notice.
    absl::MutexLock lock(mutex_);
    auto is_back = [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
      return is_connected_ && failure_.ok();
    };
    if (absl::Status back = AwaitDaemon(is_back); !back.ok()) return back;
    return IsOutage(failure) && failures < kMaxRetries ? absl::OkStatus() : failure;
  }

  uint64_t ReserveHandles(int count) override { return next_handle_.fetch_add(count); }
  int64_t round_trips() const override { return round_trips_; }

 private:
  using Stream = grpc::ClientReaderWriter<v1::SessionRequest, v1::SessionResponse>;

  // Fails if the session has ended, or if its daemon has been given up and is not back.
  absl::Status AwaitDaemon(absl::FunctionRef<bool()> is_done)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    auto is_settled = [&, this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
      return is_done() || !failure_.ok();
    };
    while (!mutex_.AwaitWithTimeout(absl::Condition(&is_settled), kGrace)) {
      if (!absence_.ok()) return absence_;
    }
    return is_done() ? absl::OkStatus() : failure_;
  }

  // Returns false if the session has failed. No command is dropped without that.
  bool AwaitRoom() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    auto has_room = [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
      return pending_.size() < kBatchBytes || !failure_.ok() || !absence_.ok();
    };
    if (!has_room()) mutex_.Await(absl::Condition(&has_room));
    if (pending_.size() > kMaxBytesWhileAway && !absence_.ok())
      failure_.Update(Lost(absl::StrCat(
          "it was out of reach, and too many commands came meanwhile: ", last_cause_)));
    return failure_.ok();
  }

  absl::Status Lost(std::string_view why) const {
    return absl::UnavailableError(
        absl::StrCat("lost the daemon at ", channel_.address(), ", and the tensors in it: ", why));
  }

  // Returns false if the command cannot be sent, which the next wait reports.
  bool Enqueue(Writer write) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (!AwaitRoom()) return false;

    // Messages laid end to end parse as one. So a command is encoded at once, as a batch of its
    // own, and its parts never reach the heap or another thread.
    alignas(8) char block[kScratchBytes];
    google::protobuf::Arena arena(block, sizeof(block));
    v1::Batch& batch = *google::protobuf::Arena::Create<v1::Batch>(&arena);
    v1::Command& command = *batch.add_commands();
    write(command);
    const size_t bytes = batch.ByteSizeLong(), end = pending_.size();
    if (bytes > kMaxCommandBytes) {
      late_error_.Update(absl::InvalidArgumentError(
          absl::StrCat(command.has_call() ? command.call().op() : "a command",
                       ": the arguments take more than 2 MiB")));
      return false;
    }
    pending_.resize(end + bytes);
    batch.SerializeWithCachedSizesToArray(reinterpret_cast<uint8_t*>(&pending_[end]));
    return true;
  }

  uint64_t NumberOf(Site site) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const auto [entry, is_new] =
        site_numbers_.try_emplace({site.file_name(), site.line()}, sites_.size() + 1);
    if (is_new) sites_.push_back(site);
    return entry->second;
  }

  absl::Status ToStatus(const v1::Error& error) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    std::string message = Explained(error.message(), daemon_release_);
    if (error.site() > 0 && error.site() <= sites_.size()) {
      const Site& site = sites_[error.site() - 1];
      absl::StrAppend(&message, " (called at ", site.file_name(), ":", site.line(), ")");
    }
    return {static_cast<absl::StatusCode>(error.code()), message};
  }

  // Waits for commands, and for a reason to send them. Null when the call has ended.
  const v1::SessionRequest* NextBatch() {
    auto sendable = [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
      return call_has_ended_ ||
             (!pending_.empty() && sequence_ - acknowledged_ < kMaxUnacknowledged);
    };
    auto due = [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
      return urgent_ || pending_.size() >= kBatchBytes;
    };
    absl::MutexLock lock(mutex_, absl::Condition(&sendable));
    if (call_has_ended_) return nullptr;
    mutex_.AwaitWithTimeout(absl::Condition(&due), kIdleTime);

    while (sent_.size() > sequence_ - acknowledged_) sent_.pop_front();
    v1::Batch numbers;
    numbers.set_sequence(++sequence_);
    numbers.set_confirmed(acknowledged_);
    numbers.AppendToString(&pending_);
    // As an unknown field, the batch goes out without being parsed.
    v1::SessionRequest& request = sent_.emplace_back();
    request.mutable_unknown_fields()->AddLengthDelimited(v1::SessionRequest::kBatchFieldNumber,
                                                         std::exchange(pending_, {}));
    urgent_ = false;
    return &request;
  }

  void Transmit(Stream& stream) {
    for (const v1::SessionRequest& request : sent_) {
      if (!stream.Write(request)) return;
    }
    while (const v1::SessionRequest* request = NextBatch()) {
      if (!stream.Write(*request)) return;
    }
  }

  void Deliver(v1::SessionResponse& response) {
    absl::MutexLock lock(mutex_);
    if (response.has_opened()) {
      session_ = response.opened().session();
      daemon_release_ = response.opened().release();
      lease_ = absl::Seconds(response.opened().lease_seconds());
      is_connected_ = true;
      absence_ = absl::OkStatus();
      return;
    }
    v1::Acknowledgement& acknowledgement = *response.mutable_acknowledgement();
    if (!acknowledgement.more()) acknowledged_ = acknowledgement.sequence();
    for (v1::Reply& reply : *acknowledgement.mutable_replies()) {
      // An acknowledgement that was cut short comes again in full.
      const auto waiter = waiting_.extract(reply.tag());
      if (waiter && waiter.mapped() != nullptr) {
        *waiter.mapped() = std::move(reply);
      } else if (waiter && reply.has_error()) {
        late_error_.Update(ToStatus(reply.error()));
      }
    }
  }

  // Carries the session for as long as one call lasts.
  absl::Status Call() {
    v1::SessionRequest request;
    v1::Open& open = *request.mutable_open();
    open.set_min_version(kProtocolVersion);
    open.set_max_version(kProtocolVersion);
    open.set_resumable(true);
    Introduce(*open.mutable_client());
    absl::ReleasableMutexLock lock(mutex_);
    if (!failure_.ok()) return failure_;
    open.set_resume(session_);
    open.set_confirmed(acknowledged_);
    call_ = channel_.NewCall();
    call_has_ended_ = false;
    grpc::ClientContext& call = *call_;
    lock.Release();

    const std::unique_ptr<Stream> stream = channel_.stub().Session(&call);
    stream->Write(request);
    std::thread transmitter([&] { Transmit(*stream); });
    for (v1::SessionResponse response; stream->Read(&response);) Deliver(response);
    {
      absl::MutexLock ending(mutex_);
      call_has_ended_ = true;
    }
    transmitter.join();
    return FromGrpc(stream->Finish());
  }

  // What the carrier knows of the calls that have ended lately.
  struct Attempts {
    absl::Time started = absl::Now(), deadline;
    uint64_t acknowledged = 0;
    int futile = 0;
  };

  void Carry() {
    Attempts attempts;
    for (absl::Status status = Call(); MayResume(status, attempts);) {
      absl::SleepFor(kRetryTime);
      attempts.started = absl::Now();
      if (channel_.AwaitConnection(5 * kRetryTime)) status = Call();
    }
  }

  // Whether to reconnect after a call has ended. If not, this records the session's failure.
  bool MayResume(const absl::Status& ending, Attempts& attempts) {
    absl::MutexLock lock(mutex_);
    const absl::Time now = absl::Now();
    if (session_.empty()) {
      failure_.Update({ending.ok() ? absl::StatusCode::kUnavailable : ending.code(),
                       absl::StrCat("cannot connect to tensord at ", channel_.address(), ": ",
                                    ending.message())});
    }
    if (!IsOutage(ending) || lease_ == absl::ZeroDuration())
      failure_.Update(Lost(ending.message()));
    const bool was_connected = std::exchange(is_connected_, false);
    if (was_connected) {
      attempts.deadline = now + lease_ + kGrace;
      const bool is_futile = std::exchange(attempts.acknowledged, acknowledged_) == acknowledged_ &&
                             acknowledged_ < sequence_ && now - attempts.started < kFutileTime;
      attempts.futile = is_futile ? attempts.futile + 1 : 0;
    }
    if (attempts.futile >= kMaxFutileCalls) {
      failure_.Update(Lost(absl::StrCat(
          "each attempt to go on is cut short, as by a proxy's limit: ", ending.message())));
    }
    const bool is_news =
        std::exchange(last_cause_, ending.message()) != ending.message() || was_connected;
    if (is_news && absl::StrContains(last_cause_, "the daemon is restarting"))
      attempts.deadline = now + lease_ + kRestartTime;
    if (now > attempts.deadline) {
      absence_ = absl::UnavailableError(
          absl::StrCat("lost the daemon at ", channel_.address(),
                       ": it was out of reach for longer than the session's lease (", last_cause_,
                       "); the next wait will try again"));
    }
    return failure_.ok();
  }

  const Channel channel_;
  const std::string release_template_ = ReleaseTemplate();
  std::atomic<uint64_t> next_handle_ = 1;
  std::atomic<int64_t> round_trips_ = 0;
  std::array<Pace, 2> paces_;
  std::deque<v1::SessionRequest> sent_;  // The transmitter's. It has all that is unacknowledged.

  absl::Mutex mutex_;
  std::string session_ ABSL_GUARDED_BY(mutex_);
  std::string daemon_release_ ABSL_GUARDED_BY(mutex_);
  absl::Duration lease_ ABSL_GUARDED_BY(mutex_);
  std::unique_ptr<grpc::ClientContext> call_ ABSL_GUARDED_BY(mutex_);
  bool is_connected_ ABSL_GUARDED_BY(mutex_) = false;
  bool call_has_ended_ ABSL_GUARDED_BY(mutex_) = false;
  absl::Status failure_ ABSL_GUARDED_BY(mutex_);
  absl::Status absence_ ABSL_GUARDED_BY(mutex_);  // Why waits fail for now.
  std::string last_cause_ ABSL_GUARDED_BY(mutex_);
  absl::Status late_error_ ABSL_GUARDED_BY(mutex_);
  std::string pending_ ABSL_GUARDED_BY(mutex_);  // An encoded Batch.
  bool urgent_ ABSL_GUARDED_BY(mutex_) = false;
  uint64_t sequence_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t acknowledged_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t last_tag_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::flat_hash_map<uint64_t, std::optional<v1::Reply>*> waiting_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<std::pair<const void*, uint32_t>, uint64_t> site_numbers_
      ABSL_GUARDED_BY(mutex_);
  std::vector<Site> sites_ ABSL_GUARDED_BY(mutex_);

  std::thread carrier_;  // Last, as it uses all the rest.
};

}  // namespace

absl::StatusOr<std::shared_ptr<Connection>> Connection::Open(const std::string& address,
                                                             const Credentials& credentials) {
  absl::StatusOr<Channel> channel = Channel::To(address, credentials);
  if (!channel.ok()) return channel.status();
  auto connection = std::make_shared<GrpcConnection>(*std::move(channel));
  if (absl::Status status = connection->AwaitOpening(); !status.ok()) return status;
  return connection;
}

}  // namespace tensord::internal
