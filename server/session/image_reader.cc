#include "server/session/image_reader.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/crc/crc32c.h"
#include "absl/strings/cord.h"
#include "core/autograd/tape.h"
#include "server/session/wire.h"

namespace tensord::server {
namespace {

// A chunk ends with the record that fills it, which may be a whole message of the client's.
constexpr int64_t kMaxChunkBytes = 16 << 20;

bool IsSize(int64_t bytes) { return bytes >= 0 && bytes <= kMaxElements; }

}  // namespace

absl::Status FromImage(const image::Error& error) {
  const bool is_known =
      error.code() > 0 && error.code() <= static_cast<int>(absl::StatusCode::kUnauthenticated);
  absl::Status status(
      is_known ? static_cast<absl::StatusCode>(error.code()) : absl::StatusCode::kUnknown,
      error.message());
  for (const auto& [key, value] : error.payloads()) status.SetPayload(key, absl::Cord(value));
  return status;
}

absl::Status DamagedImage(std::string_view how) {
  return absl::DataLossError(absl::StrCat("the session was saved, but its file is damaged: ", how));
}

absl::Status ImageReader::Read(absl::FunctionRef<absl::Status(const image::Record&)> take) {
  for (const image::Extent& extent : image_.header.chunks()) {
    TD_ASSIGN(const image::Chunk chunk, Load(extent));
    for (const image::Record& record : chunk.records()) {
      if (record.has_storage()) {
        TD_ASSIGN(storages_.emplace_back(), Restore(record.storage()));
      } else if (record.has_tensor()) {
        TD_ASSIGN(tensors_.emplace_back(), Restore(record.tensor()));
      } else {
        TD_RETURN_IF_ERROR(take(record));
      }
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensor> ImageReader::TensorNumbered(uint64_t number) const {
  if (number == 0 || number > tensors_.size()) return DamagedImage("a tensor is missing");
  return tensors_[number - 1];
}

absl::StatusOr<image::Chunk> ImageReader::Load(const image::Extent& extent) const {
  if (!IsSize(extent.offset()) || extent.bytes() < 0 || extent.bytes() > kMaxChunkBytes)
    return DamagedImage("an extent is out of bounds");
  std::string bytes(extent.bytes(), '\0');
  if (const absl::Status read = image_.file->Read(extent.offset(), absl::MakeSpan(bytes));
      !read.ok())
    return DamagedImage(read.message());
  image::Chunk chunk;
  if (static_cast<uint32_t>(absl::ComputeCrc32c(bytes)) != extent.crc32c() ||
      !chunk.ParseFromString(bytes))
    return DamagedImage("its checksum is wrong");
  return chunk;
}

absl::StatusOr<std::shared_ptr<Storage>> ImageReader::Restore(const image::Storage& record) {
  const auto* device = std::ranges::find(scheduler_.devices(), record.device(), &Device::name);
  if (device == scheduler_.devices().end()) {
    return absl::FailedPreconditionError(absl::StrCat(
        "the session has tensors on ", record.device().substr(0, 80), ", which this daemon lacks"));
  }
  const int64_t bytes = record.bytes();
  if (!IsSize(bytes) || record.examples() < 1 || bytes % record.examples() != 0)
    return DamagedImage("a storage has no possible size");
  std::shared_ptr<Storage> storage =
      scheduler_.Recreate(**device, bytes, record.examples(), record.serial());
  if (record.has_error()) storage->set_outcome(Failure(FromImage(record.error())));
  if (record.has_borrowed()) TD_RETURN_IF_ERROR(Borrow(record, storage));
  if (record.has_data()) {
    if (std::ssize(record.data()) != bytes) return DamagedImage("a storage is cut short");
    TD_RETURN_IF_ERROR(scheduler_.Upload(record.data(), *storage, 0).status());
  }
  if (record.has_extent()) {
    const int64_t offset = record.extent().offset();
    if (bytes < kMinSpillBytes || bytes > image_.file->size() || offset < 0 ||
        offset > image_.file->size() || !extents_.emplace(offset, bytes).second)
      return DamagedImage("an extent is out of bounds");
    storage->AdoptExtent({offset, record.extent().crc32c()});
  }
  storage->BumpVersion(record.version());
  if (record.read_only()) storage->MakeReadOnly();
  return storage;
}

absl::Status ImageReader::Borrow(const image::Storage& record, std::shared_ptr<Storage>& storage) {
  const image::ResidentPart& place = record.borrowed();
  if (place.resident() >= image_.residents.size()) return DamagedImage("a resident is missing");
  const Residents::Pointer& resident = image_.residents[place.resident()];
  if (!resident) {
    storage->set_outcome(Failure(absl::NotFoundError(
        absl::StrCat("this tensor was looked up from '",
                     image_.header.residents(static_cast<int>(place.resident())).name(),
                     "', which the restarted daemon does not have"))));
    return absl::OkStatus();
  }
  if (place.part() >= resident->parts.size()) return DamagedImage("a resident's part is missing");
  const Resident::Part& part = resident->parts[place.part()];
  if (part.bytes() != record.bytes() || part.device != record.device())
    return DamagedImage("a resident's part is not what it was");
  storage = scheduler_.Borrow(storage->device(), {resident, part.memory.get()}, part.bytes(),
                              record.read_only() ? Loan::kReadOnly : Loan::kCopyOnWrite);
  return absl::OkStatus();
}

absl::StatusOr<Tensor> ImageReader::Restore(const image::Tensor& record) const {
  if (record.storage() == 0 || record.storage() > storages_.size())
    return DamagedImage("a storage is missing");
  const std::shared_ptr<Storage>& storage = storages_[record.storage() - 1];
  const absl::StatusOr<DType> dtype =
      FromWire(v1::DataType_IsValid(record.dtype()) ? static_cast<v1::DataType>(record.dtype())
                                                    : v1::DATA_TYPE_UNSPECIFIED);
  Layout layout = {{record.shape().begin(), record.shape().end()},
                   {record.strides().begin(), record.strides().end()},
                   record.offset()};
  VmapDims levels;
  for (const auto& level : record.levels())
    levels.push_back({level.id(), level.size(), level.stride()});
  const bool levels_are_ordered =
      std::ranges::adjacent_find(levels, std::greater_equal(), &VmapLevel::id) == levels.end() &&
      std::ranges::all_of(levels, [](const VmapLevel& level) { return level.size > 0; });
  if (!dtype.ok() || layout.shape.size() != layout.strides.size() || !levels_are_ordered ||
      !CheckLayout(WithVmapDims(layout, *dtype, levels, levels), storage->bytes() / SizeOf(*dtype))
           .ok())
    return DamagedImage("a tensor does not fit its storage");
  Tensor tensor(storage, *dtype, std::move(layout), std::move(levels));
  TD_RETURN_IF_ERROR(RestoreHistory(record, tensor));
  return tensor;
}

absl::Status ImageReader::RestoreHistory(const image::Tensor& record, const Tensor& tensor) const {
  History& history = tensor.history();
  if (record.base() != 0) {
    TD_ASSIGN(history.base, TensorNumbered(record.base()));
    if (history.base.storage() != tensor.storage() || history.base.history().base)
      return DamagedImage("a view is not of its base");
    history.epoch = history.base.history().epoch - 1;  // So it gets a node when it needs one.
  } else if (record.graph() == image::Tensor::GRAPH_LEAF) {
    if (!SetRequiresGrad(tensor, true).ok()) return DamagedImage("an integer tensor requires grad");
  } else if (record.graph() == image::Tensor::GRAPH_LOST) {
    Rebase(tensor, std::make_shared<Node>());
    history.node->is_lost = history.node->is_spent = true;
  }
  if (record.grad() == 0) return absl::OkStatus();
  TD_ASSIGN(history.grad, TensorNumbered(record.grad()));
  if (history.grad.shape() == tensor.shape() && &history.grad.device() == &tensor.device())
    return absl::OkStatus();
  return DamagedImage("a gradient does not fit its tensor");
}

}  // namespace tensord::server
