#ifndef CORE_CPU_EVALUATOR_H_
#define CORE_CPU_EVALUATOR_H_

#include <cstddef>
#include <cstdint>

#include "absl/container/fixed_array.h"
#include "absl/container/inlined_vector.h"
#include "core/cpu/loops.h"
#include "core/cpu/patch.h"
#include "core/cpu/tiling.h"
#include "core/device/task.h"

namespace tensord::cpu {

// Runs a program on one tile after another. Each instruction makes a pass over the whole tile, but
// a run of plain arithmetic shares one, as a Chain. Only loads and stores know strides, so one loop
// per opcode and dtype serves every layout.
class Evaluator {
 public:
  // The memory in which an evaluator works, from its first tile to its last. Other threads may
  // read the outputs once this is gone.
  class Workspace {
   public:
    explicit Workspace(Evaluator& evaluator);
    ~Workspace();

   private:
    struct alignas(kLineBytes) CacheLine {
      CacheLine() {}  // Left uninitialized.
      std::byte bytes[kLineBytes];
    };

    const bool streams_;
    absl::FixedArray<CacheLine, 1024> lines_;
  };

  // The operands of `tiling` are the task's inputs, then its outputs. This touches none of them.
  Evaluator(const Task& task, const MapKernel& kernel, const Tiling& tiling);

  // Needs a Workspace. Writes the outputs, but for one that is reduced. Returns the results for
  // output 0 as a block, which is valid until the next call.
  const void* Run(const Tile& tile);

  Patch OutputPatch(const Tile& tile, int output = 0) const {
    return PatchOf(task_.outputs[output], task_.inputs.size() + output, tile);
  }

 private:
  struct Step {
    Loop loop = nullptr;
    void* buffer = nullptr;
    const void* result = nullptr;  // In `buffer`, or in an operand.
    int output = -1;               // One that it may write directly.
    bool copies = false;           // Whether a load must not be left in its input.
    bool is_uniform = false;       // It has one value, which is written once for all tiles.
    bool needs_block = false;      // Chains read only the first element of such a value.
    Register place = 0;            // That of `buffer`, among the workspace's.
    Register last_use = 0;         // One past the program, for an output.
    int previous = -1, next = -1;  // Its neighbours in a chain.

    bool is_chained() const { return previous >= 0 || next >= 0; }
    Link::Source AsSource() const;
  };
  struct Lookahead {
    const std::byte* next;
    int64_t lines;  // For each pass to prefetch.

    void Advance();
  };
  using Lookaheads = absl::InlinedVector<Lookahead, 8>;

  Register ResultFor(int output) const {
    return output == 0 ? program_.result() : program_.side_results()[output - 1];
  }
  bool IsUniform(const Instruction& instruction) const;
  bool IsWorthStreaming(const Strided& output) const;
  void FormChains();
  void FindUses();
  void ChooseOutputs();
  void AssignBuffers();
  void Start(std::byte* buffers);
  Link LinkFor(Register r, void* out) const;
  Lookaheads LookAhead(const Tile& tile) const;
  static void Stream(const std::byte* block, const Patch& patch, Lookaheads& ahead);
  Patch PatchOf(const Strided& operand, int index, const Tile& tile) const;
  void WritePositions(int input, const Tile& tile, int64_t* block) const;

  const Task& task_;
  const MapProgram& program_;
  const Tiling& tiling_;
  const int first_stored_;
  int64_t operations_ = 0, passes_ = 0;
  absl::InlinedVector<int, 4> streamed_;  // The outputs that are written past the caches.
  int64_t buffers_ = 0, buffer_lines_ = 0;
  absl::InlinedVector<Step, 8> steps_;
  absl::InlinedVector<Link, 16> links_;  // Of the chain that Run has reached.
};

}  // namespace tensord::cpu

#endif  // CORE_CPU_EVALUATOR_H_
