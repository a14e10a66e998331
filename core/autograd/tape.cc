#include "core/autograd/tape.h"

#include <utility>
#include <vector>

#include "core/base/status.h"

namespace tensord {

SavedTensor::SavedTensor(const Tensor& tensor)
    : value_(tensor.Alias()), version_(tensor.is_number() ? 0 : tensor.storage()->version()) {}

void SavedTensor::Free() {
  if (value_ && !value_.is_number()) value_ = {};
}

absl::Status SavedTensor::Check(std::string_view op) const {
  if (!value_) {
    return absl::FailedPreconditionError(
        absl::StrCat("cannot go backward through the graph a second time: the values that ", op,
                     " saved were freed; pass retain_graph=True the first time"));
  }
  if (value_.is_number() || value_.storage()->version() == version_) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "the gradient of ", op, " needs a ", value_.dtype(), " tensor of shape ",
      Show(value_.shape()),
      " that has been modified by an in-place operation; write to a clone of it instead"));
}

Node::~Node() {
  std::vector<std::shared_ptr<Node>> orphans;
  auto adopt_inputs_of = [&](Node& node) {
    for (Input& input : node.inputs) {
      std::shared_ptr<Node> parent = std::move(input.node);
      if (parent.use_count() == 1) orphans.push_back(std::move(parent));
    }
  };
  adopt_inputs_of(*this);
  while (!orphans.empty()) {
    const std::shared_ptr<Node> orphan = std::move(orphans.back());
    orphans.pop_back();
    adopt_inputs_of(*orphan);
  }
}

const Tensor& RootOf(const Tensor& tensor) {
  return tensor.history().base ? tensor.history().base : tensor;
}

bool RequiresGrad(const Tensor& tensor) { return RootOf(tensor).history().node != nullptr; }

bool IsLeaf(const Tensor& tensor) {
  return !RequiresGrad(tensor) || (!tensor.history().base && tensor.history().node->is_leaf());
}

void Rebase(const Tensor& tensor, std::shared_ptr<Node> node) {
  History& history = tensor.history();
  if (node && history.node && !history.node->is_leaf())
    node->sink = std::exchange(history.node->sink, {});
  history.node = std::move(node);
  history.epoch = history.base ? history.base.history().epoch : history.epoch + 1;
}

absl::Status SetRequiresGrad(const Tensor& tensor, bool required) {
  if (required == RequiresGrad(tensor)) return absl::OkStatus();
  if (!IsLeaf(tensor)) {
    return Invalid("only a leaf can stop requiring grad; use detach() on a computed tensor");
  }
  if (required && !IsInexact(tensor.dtype())) {
    return Invalid("only floating-point and complex tensors can require grad, and this one is ",
                   tensor.dtype());
  }
  tensor.history().base = {};
  Rebase(tensor, required ? std::make_shared<Node>() : nullptr);
  if (required) tensor.history().node->sink = Tensor::Weak(tensor);
  return absl::OkStatus();
}

}  // namespace tensord
