#include "core/cpu/evaluator.h"

#include <algorithm>
#include <atomic>

namespace tensord::cpu {
namespace {

template <typename T>
void CopyRow(const T* from, int64_t from_stride, T* to, int64_t to_stride, int64_t count) {
  if (to_stride == 1 && from_stride == 1) {
    std::copy_n(from, count, to);
  } else if (to_stride == 1 && from_stride == 0) {
    std::fill_n(to, count, T{*from});
  } else {
    for (int64_t i = 0; i < count; ++i) to[i * to_stride] = from[i * from_stride];
  }
}

int64_t WidestElement(const Program& program) {
  int64_t widest = 1;
  for (const Instruction& instruction : program.instructions())
    widest = std::max(widest, SizeOf(instruction.dtype));
  return widest;
}

}  // namespace

void Patch::CopyToBlock(void* block) const {
  VisitBits(dtype, [&]<typename T>(T) {
    for (int64_t r = 0; r < rows; ++r) {
      CopyRow(reinterpret_cast<const T*>(first) + r * row_stride, col_stride,
              static_cast<T*>(block) + r * cols, 1, cols);
    }
  });
}

void Patch::CopyFromBlock(const void* block) const {
  VisitBits(dtype, [&]<typename T>(T) {
    for (int64_t r = 0; r < rows; ++r) {
      CopyRow(static_cast<const T*>(block) + r * cols, 1,
              reinterpret_cast<T*>(first) + r * row_stride, col_stride, cols);
    }
  });
}

Evaluator::Evaluator(const Task& task, const Program& program, const Tiling& tiling)
    : task_(task),
      program_(program),
      tiling_(tiling),
      lines_per_buffer_(CeilDiv(tiling.tile_size() * WidestElement(program), sizeof(CacheLine))),
      buffers_(lines_per_buffer_ * program.instructions().size()) {
  for (const Instruction& instruction : program.instructions()) {
    void* buffer = &buffers_[steps_.size() * lines_per_buffer_];
    Step& step = steps_.emplace_back(Step{.buffer = buffer, .result = buffer});
    if (instruction.opcode == Opcode::kConstant) {
      VisitStoredType(instruction.dtype, [&]<typename T>(T) {
        std::fill_n(static_cast<T*>(buffer), tiling.tile_size(),
                    program.constants()[instruction.args[0]].As<T>());
      });
    } else if (ArityOf(instruction.opcode) > 0) {
      step.loop = FindLoop(instruction.opcode, program.OperandType(instruction), instruction.dtype);
    }
  }
}

const void* Evaluator::Run(const Tile& tile, void* preferred) {
  for (size_t r = 0; r < steps_.size(); ++r) {
    const auto& [opcode, dtype, args] = program_[r];
    if (opcode == Opcode::kConstant) continue;
    Step& step = steps_[r];
    void* out = preferred != nullptr && r == program_.result() ? preferred : step.buffer;
    step.result = out;
    if (opcode == Opcode::kLoad) {
      const Patch patch = PatchOf(task_.inputs[args[0]], args[0], tile);
      if (patch.IsBlock()) {
        step.result = patch.first;
      } else {
        patch.CopyToBlock(out);
      }
    } else if (opcode == Opcode::kPosition) {
      WritePositions(args[0], tile, static_cast<int64_t*>(out));
    } else if (!step.loop(steps_[args[0]].result, steps_[args[1]].result, steps_[args[2]].result,
                          out, tile.size())) {
      std::atomic_ref(task_.fault->raised).store(1, std::memory_order_relaxed);
    }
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
