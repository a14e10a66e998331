#include "server/session/batch_runner.h"

#include <algorithm>
#include <climits>
#include <utility>

#include "server/session/image_reader.h"
#include "server/session/request_reader.h"

namespace tensord::server {
namespace {

// In commands. Beside the time that these take, a switch of threads is nothing.
constexpr int kLongBatch = 1000;

int64_t BytesOf(const v1::SessionResponse& response) {
  constexpr size_t kMessageBytes = 128;
  return static_cast<int64_t>(response.ByteSizeLong() +
                              kMessageBytes * (1 + response.acknowledgement().replies_size()));
}

}  // namespace

absl::Status BatchRunner::Run(BatchStream& batches, uint64_t confirmed,
                              absl::FunctionRef<absl::Status()> notice) {
  if (confirmed < last_dropped_) {
    return Exhausted("the session cannot be resumed: the replies that were missed take more than ",
                     max_kept_bytes_, " bytes (--max_queued)");
  }
  for (const v1::SessionResponse& response : unconfirmed_) {
    if (response.acknowledgement().sequence() > confirmed) batches.Write(response);
  }
  RequestReader requests([&](v1::SessionRequest& request) { return batches.Read(request); });
  while (const v1::SessionRequest* request = requests.Next()) {
    const v1::Batch& batch = request->batch();
    if (batch.sequence() == 0 || batch.sequence() > next_sequence_)
      return Invalid("expected batch ", next_sequence_, ", and got ", batch.sequence());
    if (batch.sequence() < next_sequence_) continue;
    if (batch.commands_size() >= kLongBatch) requests.ReadAhead();
    while (!unconfirmed_.empty() &&
           unconfirmed_.front().acknowledgement().sequence() <= batch.confirmed())
      DropOldest();
    if (RunRest(batch, batches)) continue;
    batches.HangUp(notice());  // That also ends the read ahead.
    break;
  }
  return absl::OkStatus();
}

bool BatchRunner::RunRest(const v1::Batch& batch, BatchStream& batches) {
  next_command_ = std::min(next_command_, batch.commands_size());
  while (true) {
    v1::SessionResponse response;
    v1::Acknowledgement& acknowledgement = *response.mutable_acknowledgement();
    next_command_ =
        session_.Run(batch.commands(), next_command_, *acknowledgement.mutable_replies());
    const bool has_more = next_command_ < batch.commands_size();
    // Only a pause makes it stop short with nothing to say.
    if (has_more && acknowledgement.replies().empty()) return false;
    acknowledgement.set_sequence(batch.sequence());
    acknowledgement.set_more(has_more);
    batches.Write(response);
    if (keeps_replies_) Keep(std::move(response));
    if (!has_more) break;
  }
  ++next_sequence_;
  next_command_ = 0;
  return true;
}

absl::Status BatchRunner::Save(ImageWriter& writer) const {
  image::Record record;
  record.mutable_progress()->set_sequence(next_sequence_);
  record.mutable_progress()->set_command(next_command_);
  record.mutable_progress()->set_last_dropped(last_dropped_);
  TD_RETURN_IF_ERROR(writer.Add(record));
  for (const v1::SessionResponse& response : unconfirmed_) {
    record.set_response(response.SerializeAsString());
    TD_RETURN_IF_ERROR(writer.Add(record));
  }
  return absl::OkStatus();
}

absl::Status BatchRunner::Restore(const image::Record& record) {
  if (record.has_progress()) {
    next_sequence_ = record.progress().sequence();
    next_command_ = static_cast<int>(std::min<uint32_t>(record.progress().command(), INT_MAX));
    last_dropped_ = record.progress().last_dropped();
    return absl::OkStatus();
  }
  v1::SessionResponse response;
  if (!record.has_response() || !response.ParseFromString(record.response()))
    return DamagedImage("a record is of no known kind");
  Keep(std::move(response));
  return absl::OkStatus();
}

void BatchRunner::Keep(v1::SessionResponse response) {
  const int64_t bytes = BytesOf(unconfirmed_.emplace_back(std::move(response)));
  unconfirmed_bytes_ += bytes;
  session_.queued_bytes() += bytes;
  while (unconfirmed_bytes_ > max_kept_bytes_) DropOldest();
}

void BatchRunner::DropOldest() {
  const int64_t bytes = BytesOf(unconfirmed_.front());
  unconfirmed_bytes_ -= bytes;
  session_.queued_bytes() -= bytes;
  last_dropped_ = unconfirmed_.front().acknowledgement().sequence();
  unconfirmed_.pop_front();
}

}  // namespace tensord::server
