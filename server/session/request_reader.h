#ifndef SERVER_SESSION_REQUEST_READER_H_
#define SERVER_SESSION_REQUEST_READER_H_

#include <array>
#include <cstddef>
#include <memory>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "core/device/work_queue.h"
#include "google/protobuf/arena.h"
#include "tensord/v1/tensor_service.pb.h"

namespace tensord::server {

// The requests of one call, in order. Receiving and parsing a long batch takes a fifth of the
// time of running it, so that can be done for the next while one runs.
class RequestReader {
 public:
  // Waits for a request, and returns false if there will be no more.
  using Reader = absl::AnyInvocable<bool(v1::SessionRequest&)>;

  explicit RequestReader(Reader read) : read_(std::move(read)) {}

  // Null at the end. The request lasts until the next call.
  const v1::SessionRequest* Next();
  // Starts to read the request after that on another thread. Next must then be called again.
  void ReadAhead();

 private:
  // A batch is thousands of small messages. In an arena they cost no calls to the allocator.
  struct Slot {
    static constexpr size_t kBytes = 2 << 20;  // Only the pages that a batch uses are resident.

    const std::unique_ptr<char[]> block = std::make_unique_for_overwrite<char[]>(kBytes);
    google::protobuf::Arena arena{block.get(), kBytes};
    const v1::SessionRequest* request = nullptr;
  };

  void Fill(Slot& slot);

  Reader read_;
  std::array<Slot, 2> slots_;
  Slot* current_ = &slots_[0];
  Slot* spare_ = &slots_[1];
  bool is_ahead_ = false;
  WorkQueue helper_;  // Last, so that its thread ends first.
};

}  // namespace tensord::server

#endif  // SERVER_SESSION_REQUEST_READER_H_
