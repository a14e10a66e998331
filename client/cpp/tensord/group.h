#ifndef CLIENT_CPP_TENSORD_GROUP_H_
#define CLIENT_CPP_TENSORD_GROUP_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "tensord/session.h"
#include "tensord/tensor.h"
#include "tensord/types.h"

namespace tensord {

// One rank's end of a group of sessions, whose GPUs exchange tensors over NCCL. Every rank must
// call the same collectives in the same order. They work in place, on contiguous tensors. Like ops
// they never wait, so their errors are late ones. The rank leaves when this object goes.
class Group {
 public:
  using Id = std::vector<uint8_t>;

  struct Message {
    Tensor tensor;
    int peer;
  };

  // One rank calls this, and passes the result to the others.
  static absl::StatusOr<Id> NewId(const Session& session, const std::string& device);

  Group(const Session& session, const Id& id, int rank, int size, const std::string& device,
        absl::Duration timeout = absl::Minutes(10), Site site = Site::current());
  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;
  ~Group();

  // `op` is "sum", "product", "max", "min" or "mean".
  void AllReduce(const Tensor& tensor, const std::string& op = "sum",
                 Site site = Site::current()) const;
  void Broadcast(const Tensor& tensor, int source, Site site = Site::current()) const;
  // `whole` has one `part` for each rank, in their order.
  void AllGather(const Tensor& whole, const Tensor& part, Site site = Site::current()) const;
  void ReduceScatter(const Tensor& part, const Tensor& whole, const std::string& op = "sum",
                     Site site = Site::current()) const;
  // Sends and receives all at once. Only the ranks concerned call it.
  void Exchange(const std::vector<Message>& sent, const std::vector<Message>& received,
                Site site = Site::current()) const;

 private:
  const std::shared_ptr<internal::Connection> connection_;
  const int64_t number_;
};

}  // namespace tensord

#endif  // CLIENT_CPP_TENSORD_GROUP_H_
