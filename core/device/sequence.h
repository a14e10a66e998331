#ifndef CORE_DEVICE_SEQUENCE_H_
#define CORE_DEVICE_SEQUENCE_H_

#include <cstddef>
#include <memory>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "core/device/stream.h"
#include "core/device/task.h"

namespace tensord {

// A task whose operands are in numbered blocks of memory.
struct SequenceStep {
  static constexpr int kNone = -1;

  Task task;
  // For each input and then each output. An input that only supplies positions has none.
  absl::InlinedVector<int, 6> blocks;
  int fault = kNone;        // Which of the sequence's faults is the task's.
  std::vector<int> guards;  // Which are its guards. The task has a null pointer for each.
};

// Tasks that one stream runs again and again, in one order but on other memory.
class Sequence {
 public:
  // What the steps' numbers stand for in one run. A block that is written overlaps no other.
  struct Bindings {
    std::vector<std::byte*> blocks;
    std::vector<std::shared_ptr<Fault>> faults;

    // Gives a task the addresses and the fault of a step.
    void Apply(absl::Span<const int> numbers, int fault, Task& task) const {
      const int* number = numbers.data();
      for (Strided& input : task.inputs) input.base = Address(*number++);
      for (Strided& output : task.outputs) output.base = Address(*number++);
      if (fault != SequenceStep::kNone) task.fault = faults[fault];
    }

    void ApplyGuards(absl::Span<const int> guards, Task& task) const {
      for (size_t i = 0; i < guards.size(); ++i) task.guards[i] = faults[guards[i]];
    }

    std::byte* Address(int block) const {
      return block == SequenceStep::kNone ? nullptr : blocks[block];
    }
  };

  // It may be destroyed while runs are queued.
  virtual ~Sequence() = default;

  // Adds all the tasks to the stream, and returns the event of the last.
  virtual Event Run(Bindings bindings) = 0;
};

}  // namespace tensord

#endif  // CORE_DEVICE_SEQUENCE_H_
