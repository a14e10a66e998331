#include "core/cpu/prepared_steps.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <utility>
#include <variant>

#include "absl/container/flat_hash_map.h"
#include "core/cpu/backlog.h"
#include "core/cpu/wave.h"

namespace tensord::cpu {
namespace {

using MapKey = std::vector<int64_t>;

// Equal for maps that differ only in their addresses, and have the same operands in one block.
MapKey KeyOf(const Task& task, absl::Span<const int> blocks) {
  const auto& [program, combine, reduced] = std::get<MapKernel>(task.kernel);
  MapKey key = {static_cast<int64_t>(combine.value_or(Opcode::kLoad)),
                static_cast<int64_t>(reduced),
                std::ssize(program.instructions()),
                std::ssize(program.constants()),
                std::ssize(task.inputs),
                std::ssize(task.outputs)};
  for (const Instruction& instruction : program.instructions())
    key.push_back(std::bit_cast<int64_t>(instruction));
  for (const Scalar& constant : program.constants()) {
    const auto z = constant.As<Complex<double>>();
    key.insert(key.end(), {static_cast<int64_t>(constant.kind()), constant.As<int64_t>(),
                           std::bit_cast<int64_t>(z.re), std::bit_cast<int64_t>(z.im)});
  }
  auto add = [&](const Strided& operand) {
    const auto& [shape, strides, offset] = operand.layout;
    key.insert(key.end(), {static_cast<int64_t>(operand.dtype), std::ssize(shape), offset});
    key.insert(key.end(), shape.begin(), shape.end());
    key.insert(key.end(), strides.begin(), strides.end());
  };
  std::ranges::for_each(task.inputs, add);
  std::ranges::for_each(task.outputs, add);
  for (const int block : blocks) key.push_back(std::ranges::find(blocks, block) - blocks.begin());
  key.insert(key.end(), program.side_results().begin(), program.side_results().end());
  return key;
}

size_t OperandsOf(const Task& task) { return task.inputs.size() + task.outputs.size(); }

}  // namespace

PreparedSteps::PreparedSteps(std::vector<SequenceStep> steps) {
  for (const SequenceStep& step : steps)
    blocks_.insert(blocks_.end(), step.blocks.begin(), step.blocks.end());
  // Planning asks only which addresses are equal, so a byte stands in for each block.
  std::vector<std::byte> bytes(std::ranges::max(blocks_) + 1);
  Sequence::Bindings stand_ins;
  for (std::byte& byte : bytes) stand_ins.blocks.push_back(&byte);

  absl::flat_hash_map<MapKey, SmallMap*> known;
  for (size_t first = 0; first < steps.size();) {
    std::vector<Task> wave;
    for (WaveFormer former; first + wave.size() < steps.size();) {
      SequenceStep& step = steps[first + wave.size()];
      stand_ins.Apply(step.blocks, SequenceStep::kNone, step.task);
      if (!former.TryAdd(step.task)) break;
      wave.push_back(std::move(step.task));
    }
    const bool is_serial = IsSerial(wave);
    for (Task& task : wave) {
      const SequenceStep& step = steps[first++];
      max_cost_ = std::max(max_cost_, CostOf(task));
      if (is_serial && SmallMap::Suits(task)) {
        SmallMap*& map = known[KeyOf(task, step.blocks)];
        if (map == nullptr)
          map = maps_.emplace_back(std::make_unique<SmallMap>(std::move(task))).get();
        steps_.push_back({map, step.fault, 0, step.guards});
      } else {
        tasks_.push_back(std::move(task));
        steps_.push_back({nullptr, step.fault, is_serial ? 1 : 0, step.guards});
      }
    }
    if (!is_serial) steps_.back().wave = static_cast<int>(wave.size());
  }
}

void PreparedSteps::Run(const Sequence::Bindings& bindings, const Workers& workers) {
  absl::Span<const int> blocks = blocks_;
  Task* next = tasks_.data();
  for (const auto& [map, fault, wave, guards] : steps_) {
    if (workers.cancelled) return;
    Task& task = map != nullptr ? map->task() : *next++;
    bindings.Apply(blocks, fault, task);
    blocks.remove_prefix(OperandsOf(task));
    auto is_raised = [&](int guard) { return bindings.faults[guard]->raised != 0; };
    if (map == nullptr) {
      bindings.ApplyGuards(guards, task);
    } else if (std::ranges::none_of(guards, is_raised)) {
      map->Run(workers);
    }
    if (wave > 0) RunWave({next - wave, static_cast<size_t>(wave)}, workers);
  }
}

}  // namespace tensord::cpu
