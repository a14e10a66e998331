#include "core/cpu/evaluator.h"

#include <algorithm>
#include <atomic>

namespace tensord::cpu {
namespace {

// A program this long computes for about as long as it waits for its inputs. The processor's own
// prefetching stops while it computes, so each instruction asks for a share of the next tile.
constexpr int64_t kLoopsWorthPrefetching = 8;
constexpr int64_t kLineBytes = 64;

int64_t WidestElement(const Program& program) {
  int64_t widest = 1;
  for (const Instruction& instruction : program.instructions())
    widest = std::max(widest, SizeOf(instruction.dtype));
  return widest;
}

}  // namespace

Evaluator::Evaluator(const Task& task, const MapKernel& kernel, const Tiling& tiling)
    : task_(task),
      program_(kernel.program),
      tiling_(tiling),
      first_stored_(kernel.combine ? 1 : 0),
      steps_(program_.instructions().size()) {
  for (size_t r = 0; r < steps_.size(); ++r) steps_[r].is_uniform = IsUniform(program_[r]);
  ChooseOutputs();
  AssignBuffers();
  for (size_t r = 0; r < steps_.size(); ++r) {
    const Instruction& instruction = program_[r];
    if (instruction.opcode == Opcode::kConstant) {
      VisitStoredType(instruction.dtype, [&]<typename T>(T) {
        std::fill_n(static_cast<T*>(steps_[r].buffer), tiling.tile_size(),
                    program_.constants()[instruction.args[0]].As<T>());
      });
    } else if (steps_[r].is_uniform) {
      const Strided& input = task_.inputs[instruction.args[0]];
      Patch{input.address(), input.dtype, 1, tiling.tile_size(), 0, 0}.CopyToBlock(
          steps_[r].buffer);
    } else if (ArityOf(instruction.opcode) > 0) {
      steps_[r].loop =
          FindLoop(instruction.opcode, program_.OperandType(instruction), instruction.dtype);
      ++loops_;
    }
  }
}

bool Evaluator::IsUniform(const Instruction& instruction) const {
  if (instruction.opcode != Opcode::kLoad) return instruction.opcode == Opcode::kConstant;
  return tiling_.Repeats(instruction.args[0]);
}

// Memory that is also an input is written only when all that reads it is done.
void Evaluator::ChooseOutputs() {
  for (int o = first_stored_; o < std::ssize(task_.outputs); ++o) {
    Step& step = steps_[ResultFor(o)];
    const bool is_input = std::ranges::find(task_.inputs, task_.outputs[o].base, &Strided::base) !=
                          task_.inputs.end();
    if (!is_input || task_.outputs.size() == 1) step.output = o;
    step.copies = task_.outputs.size() > 1;
  }
  if (first_stored_ > 0) steps_.back().copies |= task_.outputs.size() > 1;
}

// A buffer is used again once its value is dead, so that long programs stay in the L1 cache.
void Evaluator::AssignBuffers() {
  const Register end = steps_.size();
  absl::InlinedVector<Register, 16> last_use(end), buffer_of(end), free;
  for (Register r = 0; r < end; ++r) {
    for (int a = 0; a < ArityOf(program_[r].opcode); ++a) last_use[program_[r].args[a]] = r;
  }
  for (int o = 0; o < std::ssize(task_.outputs); ++o) last_use[ResultFor(o)] = end;
  Register count = 0;
  for (Register r = 0; r < end; ++r) {
    const bool fresh = free.empty() || steps_[r].is_uniform;
    buffer_of[r] = fresh ? count++ : free.back();
    if (!fresh) free.pop_back();
    for (int a = 0; a < ArityOf(program_[r].opcode); ++a) {
      const Register operand = program_[r].args[a];
      if (last_use[operand] != r || steps_[operand].is_uniform) continue;
      free.push_back(buffer_of[operand]);
      last_use[operand] = end;
    }
  }
  const int64_t lines = CeilDiv(tiling_.tile_size() * WidestElement(program_), sizeof(CacheLine));
  buffers_.emplace(lines * count);
  for (Register r = 0; r < end; ++r)
    steps_[r].result = steps_[r].buffer = &(*buffers_)[buffer_of[r] * lines];
}

void Evaluator::Lookahead::Advance() {
  for (int64_t i = 0; i < lines; ++i) __builtin_prefetch(next + i * kLineBytes, 0, 2);
  next += lines * kLineBytes;
}

// What follows the tile in each input that is read in order.
Evaluator::Lookaheads Evaluator::LookAhead(const Tile& tile) const {
  Lookaheads ahead;
  for (int i = 0; loops_ >= kLoopsWorthPrefetching && i < std::ssize(task_.inputs); ++i) {
    const Patch patch = PatchOf(task_.inputs[i], i, tile);
    const int64_t bytes = tile.size() * SizeOf(patch.dtype);
    if (patch.IsBlock())
      ahead.push_back({patch.first + bytes, CeilDiv(bytes, kLineBytes * loops_)});
  }
  return ahead;
}

const void* Evaluator::Run(const Tile& tile) {
  Lookaheads ahead = LookAhead(tile);
  for (size_t r = 0; r < steps_.size(); ++r) {
    const auto& [opcode, dtype, args] = program_[r];
    Step& step = steps_[r];
    if (step.is_uniform) continue;
    for (size_t i = 0; i < ahead.size() && step.loop != nullptr; ++i) ahead[i].Advance();
    void* out = step.buffer;
    if (step.output >= 0) {
      if (const Patch patch = OutputPatch(tile, step.output); patch.IsBlock()) out = patch.first;
    }
    step.result = out;
    if (opcode == Opcode::kLoad) {
      const Patch patch = PatchOf(task_.inputs[args[0]], args[0], tile);
      if (patch.IsBlock() && !step.copies) {
        step.result = patch.first;
      } else if (patch.first != out) {
        patch.CopyToBlock(out);
      }
    } else if (opcode == Opcode::kPosition) {
      WritePositions(args[0], tile, static_cast<int64_t*>(out));
    } else if (!step.loop(steps_[args[0]].result, steps_[args[1]].result, steps_[args[2]].result,
                          out, tile.size())) {
      std::atomic_ref(task_.fault->raised).store(1, std::memory_order_relaxed);
    }
  }
  for (int o = first_stored_; o < std::ssize(task_.outputs); ++o) {
    const Patch patch = OutputPatch(tile, o);
    if (const void* block = steps_[ResultFor(o)].result; block != patch.first)
      patch.CopyFromBlock(block);
  }
  return steps_.back().result;
}

Patch Evaluator::PatchOf(const Strided& operand, int index, const Tile& tile) const {
  return {operand.base + tile.offsets[index] * SizeOf(operand.dtype),
          operand.dtype,
          tile.rows,
          tile.cols,
          tiling_.row_stride(index),
          tiling_.col_stride(index)};
}

void Evaluator::WritePositions(int input, const Tile& tile, int64_t* block) const {
  const int64_t stride = tiling_.col_stride(input), cols = tile.cols;
  for (int64_t r = 0; r < tile.rows; ++r) {
    const int64_t start = tile.offsets[input] + r * tiling_.row_stride(input);
    for (int64_t c = 0; c < cols; ++c) *block++ = start + c * stride;
  }
}

}  // namespace tensord::cpu
