#include "core/fusion/fuser.h"

#include <algorithm>
#include <utility>
#include <variant>

#include "core/fusion/cast_forwarding.h"
#include "core/fusion/grouping.h"

namespace tensord {
namespace {

// Plans take a few times the size of their keys.
constexpr size_t kMaxKeyBytes = 2 << 20;

// An input or a constant of one of the window's launches.
struct Slot {
  int launch;
  int index;
};

// A group's launch, but for its storages, layouts and constants.
struct Recipe {
  std::vector<int> members;
  MapKernel kernel;
  std::vector<Slot> inputs, constants;
  std::vector<int> outputs;
};

// Joins a group's programs. Values are traced back from the outputs, so unused ones are left out.
class RecipeWriter {
 public:
  RecipeWriter(const Window& window, const Group& group) : window_(window), recipe_{group.members} {
    absl::flat_hash_map<int, int> writers;
    for (const int i : group.members) {
      for (int r = 0; r < std::ssize(window[i].reads); ++r) {
        if (const auto writer = writers.find(window[i].reads[r].storage); writer != writers.end())
          forwarded_[{i, r}] = writer->second;
      }
      writers[window[i].writes[0].storage] = i;
    }
    recipe_.outputs = group.stored;
    // The program's result is its last instruction, and output 0.
    const auto reduction = std::ranges::find_if(
        recipe_.outputs, [&](int i) { return MapOf(window.launch(i)).combine.has_value(); });
    std::iter_swap(recipe_.outputs.begin(),
                   reduction != recipe_.outputs.end() ? reduction : recipe_.outputs.end() - 1);
    recipe_.kernel.combine = MapOf(window.launch(recipe_.outputs[0])).combine;
    recipe_.kernel.reduced = MapOf(window.launch(recipe_.outputs[0])).reduced;
    if (recipe_.kernel.combine) LeadWithInputLike(window.launch(recipe_.outputs[0]).task.inputs[0]);

    for (size_t o = 1; o <= recipe_.outputs.size(); ++o) {
      const size_t output = o % recipe_.outputs.size();
      const Register value = ResultOf(recipe_.outputs[output]);
      output == 0 ? program().Return(value) : program().AlsoStore(value);
    }
  }

  Recipe Take() { return std::move(recipe_); }

 private:
  MapProgram& program() { return recipe_.kernel.program; }

  // The first input sets the order of a reduction.
  void LeadWithInputLike(const Region& summed) {
    for (const int i : recipe_.members) {
      for (int r = 0; r < std::ssize(window_[i].reads); ++r) {
        if (window_[i].reads[r].storage < 0 || forwarded_.contains({i, r}) ||
            window_.launch(i).task.inputs[r].layout.strides != summed.layout.strides)
          continue;
        Input(i, r);
        return;
      }
    }
  }

  Register ResultOf(int launch) {
    return Value(launch, MapOf(window_.launch(launch)).program.result());
  }

  Register Value(int launch, Register own) {
    if (const auto known = values_.find({launch, own}); known != values_.end())
      return known->second;
    Instruction instruction = MapOf(window_.launch(launch)).program[own];
    Register value = 0;
    if (instruction.opcode == Opcode::kConstant) {
      recipe_.constants.push_back({launch, instruction.args[0]});
      value = program().Constant(0, instruction.dtype);
    } else if (ArityOf(instruction.opcode) == 0) {
      const auto writer = forwarded_.find({launch, instruction.args[0]});
      value = writer != forwarded_.end() ? ResultOf(writer->second)
                                         : Input(launch, instruction.args[0]);
    } else {
      for (int a = 0; a < ArityOf(instruction.opcode); ++a)
        instruction.args[a] = Value(launch, instruction.args[a]);
      const auto same = std::ranges::find(program().instructions(), instruction);
      value = same != program().instructions().end() ? same - program().instructions().begin()
                                                     : program().Append(instruction);
    }
    return values_[{launch, own}] = value;
  }

  Register Input(int launch, int read) {
    const Window::Use use = window_[launch].reads[read];
    const std::pair<int, int> key = {use.storage, use.region};
    if (const auto known = loads_.find(key); known != loads_.end() && use.storage >= 0)
      return known->second;
    const int index = std::ssize(recipe_.inputs);
    recipe_.inputs.push_back({launch, read});
    const DType dtype = window_.launch(launch).task.inputs[read].dtype;
    return loads_[key] = use.storage < 0 ? program().Position(index) : program().Load(index, dtype);
  }

  using Pair = std::pair<int, int>;

  const Window& window_;
  Recipe recipe_;
  absl::flat_hash_map<Pair, int> forwarded_;  // From a launch's input to the member that wrote it.
  absl::flat_hash_map<Pair, Register> values_;  // From a launch's register.
  absl::flat_hash_map<Pair, Register> loads_;   // From a storage's region.
};

Launch Build(const Recipe& recipe, absl::Span<const Launch> launches) {
  Launch fused{{recipe.kernel}};
  MapProgram& program = std::get<MapKernel>(fused.task.kernel).program;
  for (size_t c = 0; c < recipe.constants.size(); ++c) {
    const auto [launch, index] = recipe.constants[c];
    program.SetConstant(c, MapOf(launches[launch]).program.constants()[index]);
  }
  for (const auto [launch, index] : recipe.inputs) {
    fused.task.inputs.push_back(launches[launch].task.inputs[index]);
    fused.reads.push_back(launches[launch].reads[index]);
  }
  for (const int launch : recipe.outputs) {
    fused.task.outputs.push_back(launches[launch].task.outputs[0]);
    fused.writes.push_back(launches[launch].writes[0]);
  }
  fused.origin = launches[recipe.outputs[0]].origin;
  fused.recurs = launches[recipe.members[0]].recurs;
  return fused;
}

}  // namespace

struct Fuser::Plan {
  std::vector<int> dropped;
  std::vector<Recipe> steps;  // One with a single member is that launch as it is.
};

Fuser::Fuser() = default;
Fuser::~Fuser() = default;

void Fuser::Run(absl::Span<Launch> launches, Sink sink) {
  ForwardCasts(launches);
  window_.Reset(launches);
  const Plan& plan = PlanForWindow();
  for (const int i : plan.dropped) launches[i].ReleaseStorages();
  for (const Recipe& step : plan.steps) {
    bool done = false;
    if (step.members.size() > 1) {
      Launch fused = Build(step, launches);
      done = sink(fused, step.members);
    }
    for (const int member : step.members) {
      if (!done) sink(launches[member], {member});
      launches[member].ReleaseStorages();
    }
  }
}

void Fuser::ForgetPlans() {
  plans_.clear();
  key_bytes_ = 0;
}

const Fuser::Plan& Fuser::PlanForWindow() {
  if (const auto known = plans_.find(window_.key()); known != plans_.end()) return *known->second;
  auto plan = std::make_unique<Plan>();
  std::vector<bool> runs(window_.size());
  for (Group& group : FormGroups(window_)) {
    for (const int i : group.members) runs[i] = true;
    plan->steps.push_back(group.members.size() == 1 ? Recipe{std::move(group.members)}
                                                    : RecipeWriter(window_, group).Take());
  }
  for (int i = 0; i < window_.size(); ++i) {
    if (!runs[i]) plan->dropped.push_back(i);
  }
  if (key_bytes_ + window_.key().size() > kMaxKeyBytes) ForgetPlans();
  key_bytes_ += window_.key().size();
  ++plans_made_;
  return *(plans_[window_.key()] = std::move(plan));
}

}  // namespace tensord
