#include "server/session/resident_commands.h"

#include <utility>
#include <vector>

#include "core/ops/launcher.h"
#include "core/ops/table.h"
#include "core/ops/transforms/vmap.h"

namespace tensord::server {
namespace {

constexpr size_t kPageOfNames = 1000;

// Waits for a contiguous copy, and takes its memory out of the session.
absl::StatusOr<std::shared_ptr<std::byte>> Snapshot(Context& context, const Tensor& tensor) {
  const Expr copy = Packed({context, tensor});
  TD_PROPAGATE(copy);
  std::shared_ptr<std::byte> memory;
  absl::Status taken = context.scheduler.WithContents(copy->storage(), /*will_write=*/false, [&] {
    memory = copy->storage()->Donate();
    return absl::OkStatus();
  });
  if (taken.ok()) return memory;
  // If the copy itself has failed, that is reported now, and so not again.
  TD_RETURN_IF_ERROR(context.scheduler.TakeLateError());
  return taken;
}

}  // namespace

absl::Status ResidentCommands::Publish(const v1::Publish& publish) {
  TD_RETURN_IF_ERROR(context_.scheduler.TakeLateError());
  context_.origin = {"publish"};
  Resident draft = {publish.name(), user_, publish.is_public(), publish.keys().empty()};
  if (!draft.is_lone && publish.keys_size() != publish.tensors_size())
    return WrongValue("there must be one key for each tensor");
  for (const v1::MetadataEntry& entry : publish.metadata()) {
    if (!draft.metadata.emplace(entry.key(), entry.value()).second)
      return WrongValue("a key of the metadata is repeated");
  }
  std::vector<Tensor> tensors;
  for (int i = 0; i < publish.tensors_size(); ++i) {
    TD_ASSIGN(const Tensor tensor, handles_.Find(publish.tensors(i)));
    TD_RETURN_IF_ERROR(CheckUnbatched(tensor));
    draft.parts.push_back({draft.is_lone ? "tensor" : publish.keys(i), tensor.dtype(),
                           tensor.shape(), std::string(tensor.device().name())});
    tensors.push_back(tensor);
  }
  return residents_.Publish(std::move(draft), [&](Resident& resident) {
    for (size_t i = 0; i < tensors.size(); ++i) {
      TD_ASSIGN(resident.parts[i].memory, Snapshot(context_, tensors[i]));
    }
    return absl::OkStatus();
  });
}

absl::Status ResidentCommands::Lookup(const v1::Lookup& lookup, Replies& replies) {
  TD_ASSIGN(const Residents::Pointer resident, residents_.Lookup(user_, lookup.name()));
  if (lookup.result() == 0) return Invalid("a handle is needed for the first tensor");
  TD_RETURN_IF_ERROR(handles_.CheckFree(lookup.result(), resident->parts.size()));
  v1::Found found;
  for (const auto& [key, value] : resident->metadata) {
    v1::MetadataEntry& entry = *found.add_metadata();
    entry.set_key(key);
    entry.set_value(value);
  }
  const Loan loan = lookup.copy_on_write() ? Loan::kCopyOnWrite : Loan::kReadOnly;
  uint64_t handle = lookup.result();
  for (const Resident::Part& part : resident->parts) {
    TD_ASSIGN(Device* const device, FindDevice(context_, part.device));
    // The pointer keeps the whole resident alive, and with that its claim on the owner's quota.
    const Tensor tensor(
        context_.scheduler.Borrow(*device, {resident, part.memory.get()}, part.bytes(), loan),
        part.dtype, ContiguousLayout(part.shape));
    handles_.Bind(handle++, tensor);
    if (!resident->is_lone) found.add_keys(part.key);
    Describe(tensor, Tensor(), *found.add_tensors());
  }
  *replies.Add()->mutable_found() = std::move(found);
  return absl::OkStatus();
}

void ResidentCommands::List(const v1::ListPublished& list, v1::Catalog& catalog) const {
  const Residents::Asker asker = {user_, is_admin_ && list.all_users()};
  for (const Residents::Pointer& resident : residents_.List(asker, list.after(), kPageOfNames)) {
    v1::Publication& publication = *catalog.add_publications();
    publication.set_name(resident->name);
    publication.set_owner(resident->owner);
    publication.set_is_public(resident->is_public);
    publication.set_tensors(std::ssize(resident->parts));
    publication.set_bytes(resident->bytes());
    publication.set_problem(resident->problem.message());
  }
  catalog.set_more(catalog.publications_size() == kPageOfNames);
}

}  // namespace tensord::server
