#ifndef SERVER_SESSION_RESIDENT_COMMANDS_H_
#define SERVER_SESSION_RESIDENT_COMMANDS_H_

#include <string>

#include "absl/status/status.h"
#include "core/ops/context.h"
#include "server/session/handle_table.h"
#include "server/session/wire.h"
#include "server/store/residents.h"
#include "tensord/v1/tensor_service.pb.h"

namespace tensord::server {

// A session's commands on published tensors, on behalf of its user. Not thread-safe.
class ResidentCommands {
 public:
  ResidentCommands(Residents& residents, const std::string& user, bool is_admin, Context& context,
                   HandleTable& handles)
      : residents_(residents),
        user_(user),
        is_admin_(is_admin),
        context_(context),
        handles_(handles) {}

  absl::Status Publish(const v1::Publish& publish);
  // Adds its reply unless it fails.
  absl::Status Lookup(const v1::Lookup& lookup, Replies& replies);
  absl::Status Unpublish(const v1::Unpublish& unpublish) {
    return residents_.Unpublish({user_, is_admin_}, unpublish.name());
  }
  void List(const v1::ListPublished& list, v1::Catalog& catalog) const;

 private:
  Residents& residents_;
  const std::string& user_;
  const bool is_admin_;
  Context& context_;
  HandleTable& handles_;
};

}  // namespace tensord::server

#endif  // SERVER_SESSION_RESIDENT_COMMANDS_H_
