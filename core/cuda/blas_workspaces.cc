#include "core/cuda/blas_workspaces.h"

namespace tensord::cuda {
namespace {

constexpr int kMaxKept = 4;

}  // namespace

std::shared_ptr<std::byte> BlasWorkspaces::Take() {
  if (std::byte* const kept = TakeKept()) {
    return {kept, [this](std::byte* done) {
              absl::MutexLock lock(mutex_);
              spare_.push_back(done);
            }};
  }
  if (!allocator_.Reserve(bytes()).ok()) return nullptr;
  std::byte* const counted = gpu_.Allocate(bytes()).value_or(nullptr);
  if (counted == nullptr) {
    allocator_.Unreserve(bytes());
    return nullptr;
  }
  return {counted, [this](std::byte* done) {
            gpu_.Free(done);
            allocator_.Unreserve(bytes());
          }};
}

std::byte* BlasWorkspaces::TakeKept() {
  absl::MutexLock lock(mutex_);
  if (spare_.empty()) {
    std::byte* const made = kept_ < kMaxKept ? gpu_.Allocate(bytes()).value_or(nullptr) : nullptr;
    kept_ += made != nullptr;
    return made;
  }
  std::byte* const spare = spare_.back();
  spare_.pop_back();
  return spare;
}

}  // namespace tensord::cuda
