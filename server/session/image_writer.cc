#include "server/session/image_writer.h"

#include <algorithm>
#include <string>

#include "absl/crc/crc32c.h"
#include "absl/strings/cord.h"
#include "core/autograd/tape.h"
#include "server/session/wire.h"

namespace tensord::server {
namespace {

constexpr size_t kChunkBytes = 1 << 20;

void ToImage(Extent extent, int64_t bytes, image::Extent& record) {
  record.set_offset(extent.offset);
  record.set_bytes(bytes);
  record.set_crc32c(extent.checksum);
}

}  // namespace

void ToImage(const absl::Status& status, image::Error& error) {
  error.set_code(static_cast<int>(status.code()));
  error.set_message(status.message());
  status.ForEachPayload([&](std::string_view key, const absl::Cord& value) {
    (*error.mutable_payloads())[key] = std::string(value);
  });
}

ImageWriter::ImageWriter(Scheduler& scheduler, SessionImage& image,
                         const std::vector<Residents::Pointer>& published)
    : scheduler_(scheduler), image_(image) {
  for (const Residents::Pointer& resident : published) {
    for (uint32_t index = 0; index < resident->parts.size(); ++index) {
      const Resident::Part& part = resident->parts[index];
      const auto* device = std::ranges::find(scheduler.devices(), part.device, &Device::name);
      if (part.memory) parts_[{*device, part.memory.get()}] = {resident, index};
    }
  }
}

absl::Status ImageWriter::Add(image::Record record) {
  chunk_bytes_ += record.ByteSizeLong();
  *chunk_.add_records() = std::move(record);
  return chunk_bytes_ < kChunkBytes ? absl::OkStatus() : Finish();
}

absl::Status ImageWriter::Finish() {
  if (chunk_.records().empty()) return absl::OkStatus();
  const std::string bytes = std::exchange(chunk_, {}).SerializeAsString();
  chunk_bytes_ = 0;
  TD_ASSIGN(const int64_t offset, image_.file->Allocate(std::ssize(bytes)));
  ToImage({offset, static_cast<uint32_t>(absl::ComputeCrc32c(bytes))}, std::ssize(bytes),
          *image_.header.add_chunks());
  return image_.file->Write(offset, bytes);
}

// Works through a list, as a client can make a chain of gradients of any length.
absl::StatusOr<uint64_t> ImageWriter::Add(const Tensor& tensor) {
  std::vector<const Tensor*> waiting;
  auto meet = [&](const Tensor& other) {
    const bool is_new = other && tensors_.try_emplace(&other.history(), 0).second;
    if (is_new) waiting.push_back(&other);
    return is_new;
  };
  for (meet(tensor); !waiting.empty();) {
    const Tensor& next = *waiting.back();
    if (meet(next.history().base) || meet(next.history().grad)) continue;
    TD_RETURN_IF_ERROR(AddAlone(next));
    waiting.pop_back();
  }
  return tensors_[&tensor.history()];
}

absl::Status ImageWriter::AddAlone(const Tensor& tensor) {
  image::Record record;
  image::Tensor& saved = *record.mutable_tensor();
  TD_ASSIGN(const uint64_t storage, Add(tensor.storage()));
  saved.set_storage(storage);
  saved.set_dtype(ToWire(tensor.dtype()));
  const auto& [shape, strides, offset] = tensor.layout();
  saved.mutable_shape()->Assign(shape.begin(), shape.end());
  saved.mutable_strides()->Assign(strides.begin(), strides.end());
  saved.set_offset(offset);
  for (const auto& [id, size, stride] : tensor.vmap_dims()) {
    image::Tensor::VmapLevel& level = *saved.add_levels();
    level.set_id(id);
    level.set_size(size);
    level.set_stride(stride);
  }
  const History& history = tensor.history();
  if (history.base) {
    saved.set_base(tensors_[&history.base.history()]);
  } else if (RequiresGrad(tensor)) {
    saved.set_graph(IsLeaf(tensor) ? image::Tensor::GRAPH_LEAF : image::Tensor::GRAPH_LOST);
  }
  if (history.grad) saved.set_grad(tensors_[&history.grad.history()]);
  tensors_[&history] = ++tensor_count_;
  return Add(std::move(record));
}

absl::StatusOr<uint64_t> ImageWriter::Add(const std::shared_ptr<Storage>& storage) {
  if (const auto known = storages_.find(storage.get()); known != storages_.end())
    return known->second;
  image::Record record;
  image::Storage& saved = *record.mutable_storage();
  saved.set_device(storage->device().name());
  saved.set_bytes(storage->bytes());
  saved.set_examples(storage->examples());
  saved.set_serial(storage->serial());
  saved.set_version(storage->version());
  saved.set_read_only(storage->read_only());
  if (const absl::Status poison = scheduler_.Settled(*storage); !poison.ok()) {
    ToImage(poison, *saved.mutable_error());
  } else if (storage->is_bound()) {
    TD_RETURN_IF_ERROR(AddContents(storage, saved));
  }
  TD_RETURN_IF_ERROR(Add(std::move(record)));
  const uint64_t number = storages_.size() + 1;
  return storages_[storage.get()] = number;
}

absl::Status ImageWriter::AddContents(const std::shared_ptr<Storage>& storage,
                                      image::Storage& record) {
  const Pins pins(*storage);
  if (const auto part = parts_.find({&storage->device(), storage->data()}); part != parts_.end()) {
    record.mutable_borrowed()->set_resident(NumberOf(part->second.resident));
    record.mutable_borrowed()->set_part(part->second.index);
    return absl::OkStatus();
  }
  if (storage->bytes() < kMinSpillBytes) {
    std::string& data = *record.mutable_data();
    data.resize(storage->bytes());
    return scheduler_.Download(*storage, 0, absl::MakeSpan(data));
  }
  std::optional<Extent> extent = storage->extent();
  // It is shared with the client, or borrowed from what is no longer published.
  if (!extent) {
    TD_ASSIGN(extent, storage->pool().CopyToDisk(*storage, [&] { return scheduler_.health(); }));
  }
  ToImage(*extent, storage->bytes(), *record.mutable_extent());
  return absl::OkStatus();
}

uint32_t ImageWriter::NumberOf(const Residents::Pointer& resident) {
  const auto place = std::ranges::find(image_.residents, resident) - image_.residents.begin();
  if (place == std::ssize(image_.residents)) {
    image_.residents.push_back(resident);
    image::Resident& listed = *image_.header.add_residents();
    listed.set_name(resident->name);
    listed.set_file(resident->file);
  }
  return static_cast<uint32_t>(place);
}

}  // namespace tensord::server
