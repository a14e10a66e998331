#include "tensord/group.h"

#include <utility>

#include "client/cpp/call.h"

namespace tensord {
namespace {

std::pair<std::vector<Tensor>, Dims> Unzip(const std::vector<Group::Message>& messages) {
  std::pair<std::vector<Tensor>, Dims> columns;
  for (const auto& [tensor, peer] : messages) {
    columns.first.push_back(tensor);
    columns.second.push_back(peer);
  }
  return columns;
}

}  // namespace

absl::StatusOr<Group::Id> Group::NewId(const Session& session, const std::string& device) {
  return session.Call("new_group_id", {device}).ToVector<uint8_t>();
}

Group::Group(const Session& session, const Id& id, int rank, int size, const std::string& device,
             absl::Duration timeout, Site site)
    : connection_(session.connection_),
      number_(static_cast<int64_t>(connection_->ReserveHandles(1))) {
  internal::Invoke(
      connection_, "join_group",
      {number_, Dims(id.begin(), id.end()), rank, size, device, absl::ToDoubleSeconds(timeout)},
      site, {});
}

Group::~Group() { internal::Invoke(connection_, "leave_group", {number_}, Site::current(), {}); }

void Group::AllReduce(const Tensor& tensor, const std::string& op, Site site) const {
  internal::Invoke(connection_, "all_reduce_", {tensor, number_, op}, site, {});
}

void Group::Broadcast(const Tensor& tensor, int source, Site site) const {
  internal::Invoke(connection_, "broadcast_", {tensor, number_, source}, site, {});
}

void Group::AllGather(const Tensor& whole, const Tensor& part, Site site) const {
  internal::Invoke(connection_, "all_gather_", {whole, number_, part}, site, {});
}

void Group::ReduceScatter(const Tensor& part, const Tensor& whole, const std::string& op,
                          Site site) const {
  internal::Invoke(connection_, "reduce_scatter_", {part, number_, whole, op}, site, {});
}

void Group::Exchange(const std::vector<Message>& sent, const std::vector<Message>& received,
                     Site site) const {
  const auto [inputs, destinations] = Unzip(sent);
  const auto [outputs, sources] = Unzip(received);
  internal::Invoke(connection_, "exchange_", {outputs, number_, inputs, sources, destinations},
                   site, {});
}

}  // namespace tensord
