#ifndef CORE_TENSOR_TENSOR_H_
#define CORE_TENSOR_TENSOR_H_

#include <cstdint>
#include <memory>
#include <utility>

#include "core/tensor/storage.h"
#include "core/tensor/vmap_dims.h"
#include "core/types/dtype.h"
#include "core/types/layout.h"
#include "core/types/scalar.h"

namespace tensord {

struct History;
struct Node;

// A strided view of a Storage. Copies of a Tensor are the same tensor: they share one History.
//
// A Tensor can also be a plain number, which has no storage and no dtype of its own. Only
// elementwise ops accept those. A default-constructed Tensor stands for None.
class Tensor {
 public:
  class Weak;

  Tensor() = default;
  Tensor(std::shared_ptr<Storage> storage, DType dtype, Layout layout, VmapDims vmap_dims = {});
  explicit Tensor(Scalar number);

  explicit operator bool() const { return impl_ != nullptr; }
  // Identity, not equality of elements.
  bool Is(const Tensor& other) const { return impl_ == other.impl_; }

  bool is_number() const { return storage() == nullptr; }
  Scalar number() const;

  const std::shared_ptr<Storage>& storage() const;
  Device& device() const { return storage()->device(); }
  int64_t storage_size() const { return storage()->example_bytes() / SizeOf(dtype()); }
  DType dtype() const;
  const Layout& layout() const;
  const Dims& shape() const { return layout().shape; }
  int rank() const { return layout().rank(); }
  Region region() const { return {dtype(), layout()}; }

  const VmapDims& vmap_dims() const;

  History& history() const;

  // Another tensor over the same elements, with no history.
  Tensor Alias() const {
    return is_number() ? *this : Tensor(storage(), dtype(), layout(), vmap_dims());
  }

 private:
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

// Refers to a tensor without keeping it alive.
class Tensor::Weak {
 public:
  Weak() = default;
  explicit Weak(const Tensor& tensor) : impl_(tensor.impl_) {}

  Tensor Lock() const {
    Tensor tensor;
    tensor.impl_ = impl_.lock();
    return tensor;
  }

 private:
  std::weak_ptr<Impl> impl_;
};

// What autograd knows of a tensor. See core/autograd/tape.h.
struct History {
  // Where this tensor's gradient goes.
  std::shared_ptr<Node> node;
  // For a view, the tensor that it was taken from, through any number of other views.
  Tensor base;
  // A base counts how often its node was replaced. A view holds the count that its node is right
  // for.
  uint64_t epoch = 0;
  Tensor grad;
};

struct Tensor::Impl {
  std::shared_ptr<Storage> storage;
  DType dtype;
  Layout layout;
  VmapDims vmap_dims;
  Scalar number;
  History history;
};

inline Tensor::Tensor(std::shared_ptr<Storage> storage, DType dtype, Layout layout,
                      VmapDims vmap_dims)
    : impl_(std::make_shared<Impl>(std::move(storage), dtype, std::move(layout),
                                   std::move(vmap_dims))) {}

inline Tensor::Tensor(Scalar number)
    : impl_(std::make_shared<Impl>(nullptr, number.NaturalType(DType::kFloat64), Layout{},
                                   VmapDims{}, number)) {}

inline Scalar Tensor::number() const { return impl_->number; }
inline const std::shared_ptr<Storage>& Tensor::storage() const { return impl_->storage; }
inline DType Tensor::dtype() const { return impl_->dtype; }
inline const Layout& Tensor::layout() const { return impl_->layout; }
inline const VmapDims& Tensor::vmap_dims() const { return impl_->vmap_dims; }
inline History& Tensor::history() const { return impl_->history; }

}  // namespace tensord

#endif  // CORE_TENSOR_TENSOR_H_
