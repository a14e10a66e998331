// The record of how tensors were computed.
//
// Each result that requires grad has a Node, which points to the nodes of its inputs. A write into
// a view gives the view's base a new node. Other views of that base are then out of date, which
// their epoch shows, and get a new node when they are next used.
//
// A call with several results has one joint node, which gets all their gradients at once. Each
// result has a small node that only selects its place in that one.
//
// Nodes point only to older nodes and never own a tensor's History, so there are no cycles.
#ifndef CORE_AUTOGRAD_TAPE_H_
#define CORE_AUTOGRAD_TAPE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "core/tensor/tensor.h"

namespace tensord {

class BackwardRule;

// A value kept for the backward pass.
class SavedTensor {
 public:
  SavedTensor() = default;
  explicit SavedTensor(const Tensor& tensor);

  // Has no history. None if nothing was saved, or it has been freed.
  const Tensor& value() const { return value_; }
  void Free();
  // Fails if the value has been freed or overwritten. `op` is the op that saved it.
  absl::Status Check(std::string_view op) const;

 private:
  Tensor value_;
  uint64_t version_ = 0;
};

struct Node {
  struct Input {
    std::shared_ptr<Node> node;  // Null if the input does not require grad.
    DType dtype;
    Dims shape;
    VmapDims vmap_dims;
    SavedTensor saved;
  };

  // Works through a list, as recursion would overflow the stack on a long chain.
  ~Node();

  bool is_leaf() const { return inputs.empty() && !is_lost; }

  std::shared_ptr<const BackwardRule> rule;
  // If set, this node has no rule, and stands for that output of its one input.
  std::optional<int> selects;
  bool is_spent = false;  // Whether a backward pass has freed its saved values.
  bool is_lost = false;   // Whether it stands for a graph that could not be saved with its session.
  std::string_view op;    // What the client called.
  absl::InlinedVector<Input, 2> inputs;
  absl::InlinedVector<SavedTensor, 1> outputs;
  // The tensor whose `grad` collects this node's gradient: a leaf, or one that retains its grad.
  Tensor::Weak sink;
  Overhead::MemoryCharge charge;
};

// The tensor itself, or its base if it is a view.
const Tensor& RootOf(const Tensor& tensor);
bool RequiresGrad(const Tensor& tensor);
bool IsLeaf(const Tensor& tensor);

// Gives a tensor a new node, which takes over as the source of a retained gradient.
void Rebase(const Tensor& tensor, std::shared_ptr<Node> node);

// Makes a leaf require grad, or stop doing so. A view that becomes a leaf leaves its base.
absl::Status SetRequiresGrad(const Tensor& tensor, bool required);

}  // namespace tensord

#endif  // CORE_AUTOGRAD_TAPE_H_
