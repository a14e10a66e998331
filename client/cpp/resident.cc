// The methods of a Session on resident tensors.
#include <utility>

#include "absl/strings/str_cat.h"
#include "client/cpp/call.h"
#include "tensord/session.h"

namespace tensord {
namespace {

using internal::Access;
using internal::Connection;

constexpr int kMaxTensors = 1 << 16;

absl::Status Store(Connection& connection, std::string_view name, const TensorMap& tensors,
                   bool has_keys, Audience audience) {
  v1::Publish publish;
  publish.set_name(name);
  publish.set_is_public(audience == Audience::kEveryone);
  for (const auto& [key, tensor] : tensors) {
    const absl::StatusOr<const internal::Handle*> handle = Access::HandleOf(tensor);
    if (!handle.ok()) return handle.status();
    if ((*handle)->connection.get() != &connection)
      return absl::InvalidArgumentError("publish: a tensor belongs to another session");
    publish.add_tensors((*handle)->id);
    if (has_keys) publish.add_keys(key);
  }
  return connection.Ask([&](v1::Command& command) { *command.mutable_publish() = publish; })
      .status();
}

absl::StatusOr<TensorMap> Fetch(const std::shared_ptr<Connection>& connection,
                                std::string_view name, bool has_keys) {
  const uint64_t first = connection->ReserveHandles(kMaxTensors);
  const absl::StatusOr<v1::Reply> reply = connection->Ask([&](v1::Command& command) {
    command.mutable_lookup()->set_name(name);
    command.mutable_lookup()->set_result(first);
  });
  if (!reply.ok()) return reply.status();
  const v1::Found& found = reply->found();
  TensorMap tensors;
  for (int i = 0; i < found.tensors_size(); ++i)
    tensors[found.keys().empty() ? "" : found.keys(i)] = Access::Adopt(connection, first + i);
  if (has_keys != found.keys().empty()) return tensors;
  return absl::InvalidArgumentError(absl::StrCat(
      "'", name, has_keys ? "' is one tensor; use Lookup" : "' is a map; use LookupMap"));
}

}  // namespace

absl::Status Session::Publish(std::string_view name, const Tensor& tensor,
                              Audience audience) const {
  return Store(*connection_, name, {{"", tensor}}, /*has_keys=*/false, audience);
}

absl::Status Session::Publish(std::string_view name, const TensorMap& tensors,
                              Audience audience) const {
  return Store(*connection_, name, tensors, /*has_keys=*/true, audience);
}

absl::StatusOr<Tensor> Session::Lookup(std::string_view name) const {
  const absl::StatusOr<TensorMap> tensors = Fetch(connection_, name, /*has_keys=*/false);
  if (!tensors.ok()) return tensors.status();
  return tensors->begin()->second;
}

absl::StatusOr<TensorMap> Session::LookupMap(std::string_view name) const {
  return Fetch(connection_, name, /*has_keys=*/true);
}

absl::StatusOr<std::vector<std::string>> Session::Published() const {
  std::vector<std::string> names;
  while (true) {
    const absl::StatusOr<v1::Reply> reply = connection_->Ask([&](v1::Command& command) {
      command.mutable_list_published()->set_after(names.empty() ? "" : names.back());
    });
    if (!reply.ok()) return reply.status();
    for (const v1::Publication& each : reply->catalog().publications())
      names.push_back(each.name());
    if (!reply->catalog().more()) return names;
  }
}

absl::Status Session::Unpublish(std::string_view name) const {
  return connection_
      ->Ask([&](v1::Command& command) { command.mutable_unpublish()->set_name(name); })
      .status();
}

}  // namespace tensord
