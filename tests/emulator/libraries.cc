// Stands in for cuDNN and cuBLASLt, at the seam of core/cuda/vendor/library.h. It checks a problem
// against what that header promises, and each launch's operands, workspace and order.
#include <algorithm>
#include <atomic>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "core/cuda/vendor/library.h"
#include "core/device/task.h"
#include "core/types/channels_last.h"
#include "core/types/element.h"
#include "tests/emulator/machine.h"
#include "tests/emulator/problems.h"
#include "tests/emulator/trace.h"

namespace emulator {
namespace {

using namespace tensord;
using cuda::Problem;

constexpr int64_t kWorkspaceBytes = 1000;
// Of a head, in the backward pass on most cards.
constexpr int64_t kMaxHeadSize = 128;

std::vector<Region> OperandsOf(const Problem& problem) {
  std::vector<Region> all = problem.inputs;
  all.insert(all.end(), problem.outputs.begin(), problem.outputs.end());
  return all;
}

bool IsAttention(const Problem& problem) { return problem.inputs.size() > Problem::kKeyLengths; }

std::string NameOf(const Problem& problem) {
  if (IsAttention(problem))
    return problem.outputs.size() == 2 ? "cudnn_attention" : "cudnn_attention_backward";
  return std::holds_alternative<Convolution>(problem.op) ? "cudnn_convolution" : "cublaslt_product";
}

const char* BrokenRule(const Problem& problem) {
  const std::vector<Region> all = OperandsOf(problem);
  if (std::ranges::any_of(all, [](const Region& x) { return x.layout.offset != 0; }))
    return "a library is given an operand with an offset";
  if (std::holds_alternative<Convolution>(problem.op)) {
    auto are_all = [&](auto layout_of) {
      return std::ranges::all_of(
          all, [&](const Region& x) { return x.layout == layout_of(x.layout.shape); });
    };
    const bool is_good =
        all[0].layout.rank() >= 4 && (are_all(&ContiguousLayout) || are_all(&ChannelsLastLayout));
    return is_good ? nullptr : "the operands of a convolution are not images in one order";
  }
  if (!IsAttention(problem)) {
    const bool is_good = MatrixOrderOf(all[0].layout) && MatrixOrderOf(all[1].layout) &&
                         all[2].layout.IsContiguous();
    return is_good ? nullptr : "the operands of a product have strides that cuBLASLt cannot take";
  }
  for (const auto& [dtype, layout] : all) {
    if (layout.numel() == 0) continue;
    auto is_aligned = [](int64_t stride) { return stride > 0 && stride % 8 == 0; };
    if (layout.rank() != 4 || layout.strides[3] != 1 ||
        (IsFloat16(dtype)
             ? !std::all_of(layout.strides.begin(), layout.strides.end() - 1, is_aligned)
             : !layout.IsContiguous()))
      return "an operand of attention has strides that cuDNN cannot take";
  }
  return nullptr;
}

template <typename Visit>
void ForEachElement(const Region& region, std::byte* address, Visit visit) {
  VisitStoredType(region.dtype, [&]<typename T>(T) {
    T* data = reinterpret_cast<T*>(Machine::OnHost(reinterpret_cast<uintptr_t>(address)));
    const Layout& layout = region.layout;
    for (int64_t i = 0, count = layout.numel(); i < count; ++i) {
      int64_t place = 0, rest = i;
      for (int d = layout.rank() - 1; d >= 0; rest /= layout.shape[d--])
        place += rest % layout.shape[d] * layout.strides[d];
      visit(i, data[place]);
    }
  });
}

class Plan final : public cuda::LibraryPlan, public std::enable_shared_from_this<Plan> {
 public:
  explicit Plan(Problem problem) : problem_(std::move(problem)) {}

  int64_t workspace_bytes() const override { return kWorkspaceBytes; }

  absl::Status Build() override {
    static std::atomic<int64_t> builds_to_failure = Setting("FAIL_BUILD");
    if (is_built_) return absl::OkStatus();
    if (--builds_to_failure == 0) return absl::InternalError("the plan could not be built");
    Trace::Say(("built " + NameOf(problem_)).c_str());
    is_built_ = true;
    return absl::OkStatus();
  }

  absl::Status Launch(absl::Span<std::byte* const> operands, std::byte* workspace,
                      CUstream stream) override {
    const std::vector<Region> regions = OperandsOf(problem_);
    const CUresult result = Machine::Call([&](Machine& machine) {
      if (!is_built_ || device_ != Machine::Current() || operands.size() != regions.size())
        return machine.Violation(
            "a plan is launched unbuilt, on another device or with the wrong operands");
      std::vector<Use> uses = {
          {reinterpret_cast<uintptr_t>(workspace), kWorkspaceBytes, true, device_, true}};
      for (size_t i = 0; i < regions.size(); ++i) {
        if (regions[i].layout.numel() == 0 && operands[i] == nullptr) continue;
        uses.push_back({reinterpret_cast<uintptr_t>(operands[i]),
                        regions[i].layout.end() * SizeOf(regions[i].dtype),
                        i >= problem_.inputs.size(), device_});
      }
      if (uses[0].address % 256 != 0 ||
          std::ranges::any_of(uses, [](const Use& use) { return use.address % 16 != 0; }))
        return machine.Violation("a library is given a misaligned operand or workspace");
      return machine.Enqueue(*reinterpret_cast<Stream*>(stream),
                             {NameOf(problem_), uses,
                              [&machine, weak = weak_from_this(), workspace,
                               addresses = std::vector(operands.begin(), operands.end())] {
                                const std::shared_ptr<const Plan> plan = weak.lock();
                                const char* rule = plan ? plan->Run(addresses, workspace)
                                                        : "a plan is destroyed before it has run";
                                if (rule != nullptr) machine.Violation(rule);
                              }});
    });
    return result == CUDA_SUCCESS ? absl::OkStatus() : absl::InternalError("the launch failed");
  }

 private:
  // It spoils the workspace before it reads and after it writes, so an operand in there shows.
  const char* Run(const std::vector<std::byte*>& addresses, std::byte* workspace) const {
    auto spoil = [&] {
      std::memset(Machine::OnHost(reinterpret_cast<uintptr_t>(workspace)), -1, kWorkspaceBytes);
    };
    spoil();
    std::vector<Elements> inputs, outputs;
    for (const Region& input : problem_.inputs) {
      Elements& values = inputs.emplace_back(input.layout.numel());
      ForEachElement(input, addresses[inputs.size() - 1],
                     [&](int64_t i, auto x) { values[i] = Convert<double>(x); });
    }
    outputs.reserve(problem_.outputs.size());
    for (const Region& output : problem_.outputs) outputs.emplace_back(output.layout.numel());
    const char* rule = Solve(problem_, inputs, outputs);
    const double factor = Setting("SPOIL_LIBRARIES") ? 1.25 : 1;
    for (size_t o = 0; o < outputs.size(); ++o) {
      ForEachElement(problem_.outputs[o], addresses[inputs.size() + o],
                     [&]<typename T>(int64_t i, T& x) { x = Convert<T>(outputs[o][i] * factor); });
    }
    spoil();
    return rule;
  }

  const Problem problem_;
  const int device_ = Machine::Current();
  std::atomic<bool> is_built_ = false;
};

class StandIn final : public cuda::Library {
 public:
  absl::StatusOr<std::shared_ptr<cuda::LibraryPlan>> Accept(const Problem& problem) override {
    if (const char* rule = BrokenRule(problem)) {
      Machine::Call([&](Machine& machine) { return machine.Violation(rule); });
      return absl::InvalidArgumentError(rule);
    }
    if (IsAttention(problem) && problem.inputs[0].layout.shape[3] > kMaxHeadSize)
      return absl::UnimplementedError("the heads are too large");
    return std::make_shared<Plan>(problem);
  }
};

}  // namespace
}  // namespace emulator

// The label gives it a plain symbol, although its result is no type of C.
tensord::cuda::NewLibrary NewStandIn asm("TensordNewLibrary");

absl::StatusOr<std::unique_ptr<tensord::cuda::Library>> NewStandIn(const char* file) {
  if (std::string_view(file).starts_with("libcudnn") && emulator::Setting("CUDNN", 1) == 0)
    return absl::NotFoundError(std::string(file) + ": no such file");
  return std::make_unique<emulator::StandIn>();
}
