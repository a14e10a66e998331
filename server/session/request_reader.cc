#include "server/session/request_reader.h"

namespace tensord::server {

const v1::SessionRequest* RequestReader::Next() {
  if (std::exchange(is_ahead_, false)) {
    current_->arena.Reset();
    helper_.Await(helper_.added());
    std::swap(current_, spare_);
  } else {
    Fill(*current_);
  }
  return current_->request;
}

void RequestReader::ReadAhead() {
  is_ahead_ = true;
  helper_.Add([this, slot = spare_] { Fill(*slot); });
}

void RequestReader::Fill(Slot& slot) {
  slot.arena.Reset();
  auto* request = google::protobuf::Arena::Create<v1::SessionRequest>(&slot.arena);
  slot.request = read_(*request) ? request : nullptr;
}

}  // namespace tensord::server
