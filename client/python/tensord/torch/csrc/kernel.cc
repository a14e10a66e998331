#include "kernel.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/AutogradState.h>
#include <c10/util/ScopeExit.h>
#include <torch/library.h>

#include <memory>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "call_site.h"
#include "plan.h"

namespace tensord::core {
namespace {

constexpr size_t kMaxPlans = 4096;  // Of one op. All are forgotten when it has more.

thread_local bool is_bypassed = false;
// Where Remember puts the plan for the innermost call that has gone to Python.
thread_local std::shared_ptr<const Plan>* awaited_plan = nullptr;

class PlannedKernel final : public c10::OperatorKernel {
 public:
  PlannedKernel(Traits traits, uint64_t name) : traits_(traits), name_(name) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet /*keys*/,
                  torch::jit::Stack* stack) {
    // Backward passes stay in the caller's thread, which has the user's frames and current session.
    c10::AutogradState::get_tls_state().set_multithreading_enabled(false);
    const py::gil_scoped_acquire gil;
    const size_t count = op.schema().arguments().size();
    Signature signature(op.schema(), torch::jit::last(*stack, count), traits_);
    const bool is_planned = signature.is_plain() && !is_bypassed;
    if (const auto found = plans_.find(signature.key()); is_planned && found != plans_.end()) {
      const std::shared_ptr<const Plan> plan = found->second;  // Another thread may forget it.
      signature.words()[kSiteWord] = static_cast<int64_t>(CurrentSite(name_));
      return plan->Run(signature, count, *stack);
    }

    std::shared_ptr<const Plan> plan;
    const auto restore = c10::make_scope_exit([outer = awaited_plan] { awaited_plan = outer; });
    awaited_plan = is_planned ? &plan : nullptr;
    op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::PrivateUse2), stack);
    if (plan == nullptr) return;
    if (plans_.size() >= kMaxPlans) plans_.clear();
    plans_.emplace(signature.key(), std::move(plan));
  }

 private:
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  const Traits traits_;
  const uint64_t name_;
  std::unordered_map<std::string, std::shared_ptr<const Plan>, Hash, std::equal_to<>> plans_;
};

void RunOnCpu(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), stack);
}

void Register(const std::string& op, torch::CppFunction kernel) {
  // A library's kernels last as long as it does.
  static auto& libraries = *new std::unordered_map<std::string, torch::Library>;
  const std::string space = op.substr(0, op.find(':'));
  libraries
      .try_emplace(space, torch::Library::IMPL, space, c10::DispatchKey::PrivateUse1, __FILE__,
                   __LINE__)
      .first->second.impl(op.c_str(), std::move(kernel));
}

}  // namespace

void AddKernel(const std::string& op, Traits traits, uint64_t name) {
  Register(op,
           torch::CppFunction::makeFromBoxedFunctor(std::make_unique<PlannedKernel>(traits, name)));
}

void Remember(const py::handle& plan) {
  if (awaited_plan != nullptr) *awaited_plan = std::make_shared<const Plan>(plan);
}

void SetBypass(bool bypass) { is_bypassed = bypass; }

void AddMetadataKernel(const std::string& op) {
  Register(op, torch::CppFunction::makeFromBoxedFunction<&RunOnCpu>());
}

}  // namespace tensord::core
