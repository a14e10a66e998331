#include "core/cpu/evaluator.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "absl/algorithm/container.h"
#include "core/cpu/machine.h"

namespace tensord::cpu {
namespace {

// A program this long computes for about as long as it waits for its inputs. The processor's own
// prefetching stops while it computes, so each pass asks for a share of the next tile.
constexpr int64_t kOperationsWorthPrefetching = 8;
// Little of a result this large would still be in the caches when it is used.
constexpr int64_t kMinStreamedBytes = 32 << 20;
// A map that only broadcasts small inputs is bound by writing its result. From this size on, that
// result does not fit in the L2 cache, and going through a slow L3 costs more than it saves the
// next reader.
constexpr int64_t kMinStreamedExpansion = 4 << 20;
// A block is streamed in pieces, so that the next inputs can arrive meanwhile.
constexpr int64_t kPieceBytes = 1024;

int64_t WidestElement(const MapProgram& program) {
  int64_t widest = 1;
  for (const Instruction& instruction : program.instructions())
    widest = std::max(widest, SizeOf(instruction.dtype));
  return widest;
}

bool IsBroadcast(const Strided& input) {
  for (int d = 0; d < input.layout.rank(); ++d) {
    if (input.layout.strides[d] == 0 && input.layout.shape[d] > 1) return true;
  }
  return false;
}

}  // namespace

Evaluator::Evaluator(const Task& task, const MapKernel& kernel, const Tiling& tiling)
    : task_(task),
      program_(kernel.program),
      tiling_(tiling),
      first_stored_(kernel.combine ? 1 : 0),
      steps_(program_.instructions().size()) {
  for (size_t r = 0; r < steps_.size(); ++r) steps_[r].is_uniform = IsUniform(program_[r]);
  FormChains();
  FindUses();
  ChooseOutputs();
  AssignBuffers();
  for (size_t r = 0; r < steps_.size(); ++r) {
    const Instruction& instruction = program_[r];
    if (ArityOf(instruction.opcode) == 0) continue;
    if (!steps_[r].is_chained()) {
      steps_[r].loop =
          FindLoop(instruction.opcode, program_.OperandType(instruction), instruction.dtype);
    }
    ++operations_;
    passes_ += steps_[r].next < 0;
  }
}

Evaluator::Workspace::Workspace(Evaluator& evaluator)
    : streams_(!evaluator.streamed_.empty()), lines_(evaluator.buffers_ * evaluator.buffer_lines_) {
  evaluator.Start(reinterpret_cast<std::byte*>(lines_.data()));
}

Evaluator::Workspace::~Workspace() {
  if (streams_) EndStreaming();
}

// Gives each step its buffer, and writes the values that are the same in all tiles.
void Evaluator::Start(std::byte* buffers) {
  for (size_t r = 0; r < steps_.size(); ++r) {
    Step& step = steps_[r];
    step.result = step.buffer = buffers + step.place * buffer_lines_ * kLineBytes;
    if (!step.is_uniform) continue;
    const Instruction& instruction = program_[r];
    const int64_t copies = step.needs_block ? tiling_.tile_size() : 1;
    if (instruction.opcode == Opcode::kConstant) {
      VisitStoredType(instruction.dtype, [&]<typename T>(T) {
        std::fill_n(static_cast<T*>(step.buffer), copies,
                    program_.constants()[instruction.args[0]].As<T>());
      });
    } else {
      const Strided& input = task_.inputs[instruction.args[0]];
      FillRows(input.dtype, input.address(), 0, step.buffer, 1, copies);
    }
  }
}

// The lines of an output that is also an input are in the cache anyway.
bool Evaluator::IsWorthStreaming(const Strided& output) const {
  const int64_t bytes = output.layout.numel() * SizeOf(output.dtype);
  const bool is_large =
      bytes >= kMinStreamedBytes || (bytes >= kMinStreamedExpansion && HasSlowL3() &&
                                     std::ranges::all_of(task_.inputs, IsBroadcast));
  return is_large && std::ranges::count(task_.inputs, output.base, &Strided::base) == 0;
}

bool Evaluator::IsUniform(const Instruction& instruction) const {
  if (instruction.opcode != Opcode::kLoad) return instruction.opcode == Opcode::kConstant;
  return tiling_.Repeats(instruction.args[0]);
}

void Evaluator::FindUses() {
  const Register end = steps_.size();
  for (Register r = 0; r < end; ++r) {
    for (int a = 0; a < ArityOf(program_[r].opcode); ++a) {
      Step& operand = steps_[program_[r].args[a]];
      operand.last_use = r;
      operand.needs_block |= !steps_[r].is_chained();
    }
  }
  for (int o = 0; o < std::ssize(task_.outputs); ++o) {
    steps_[ResultFor(o)].last_use = end;
    steps_[ResultFor(o)].needs_block = true;
  }
}

// A chain may span loads and constants, and runs at the position of its last link.
void Evaluator::FormChains() {
  int open = -1;
  for (int r = 0; r < std::ssize(steps_); ++r) {
    const auto& [opcode, dtype, args] = program_[r];
    if (ArityOf(opcode) == 0) continue;
    const int previous = std::exchange(open, CanChain(opcode, dtype) ? r : -1);
    if (previous < 0 || open < 0 || program_[previous].dtype != dtype) continue;
    steps_[previous].next = r;
    steps_[r].previous = previous;
  }
}

// Memory that is also an input is written only when all that reads it is done.
void Evaluator::ChooseOutputs() {
  const bool is_alone = task_.outputs.size() == 1;
  for (int o = first_stored_; o < std::ssize(task_.outputs); ++o) {
    const Register result = ResultFor(o);
    bool is_free = true;
    for (size_t r = 0; r < steps_.size() && is_free && !is_alone; ++r) {
      const auto& [opcode, dtype, args] = program_[r];
      if (opcode != Opcode::kLoad || task_.inputs[args[0]].base != task_.outputs[o].base) continue;
      // A load would overwrite the output before a later chain has read it.
      is_free = steps_[r].last_use <= result && ArityOf(program_[result].opcode) > 0;
    }
    if (IsWorthStreaming(task_.outputs[o])) {
      streamed_.push_back(o);
      passes_ += CeilDiv(tiling_.tile_size() * SizeOf(task_.outputs[o].dtype), kPieceBytes);
    } else if (is_free) {
      steps_[result].output = o;
    }
    steps_[result].copies = !is_alone;
  }
  if (first_stored_ > 0) steps_.back().copies |= !is_alone;
}

// A buffer is used again once its value is dead, so that long programs stay in the L1 cache.
void Evaluator::AssignBuffers() {
  const Register end = steps_.size();
  absl::InlinedVector<Register, 16> free;
  bool in_chain = false;  // Then a source is written before the earlier links have read.
  for (Register r = 0; r < end; ++r) {
    const auto& [opcode, dtype, args] = program_[r];
    const int arity = ArityOf(opcode);
    const bool fresh = free.empty() || steps_[r].is_uniform || (arity == 0 && in_chain);
    steps_[r].place = fresh ? buffers_++ : free.back();
    if (!fresh) free.pop_back();
    if (arity > 0) in_chain = steps_[r].next >= 0;
    for (int a = 0; a < arity; ++a) {
      const Step& operand = steps_[args[a]];
      if (operand.last_use == r && !operand.is_uniform &&
          std::ranges::count(free, operand.place) == 0)
        free.push_back(operand.place);
    }
  }
  buffer_lines_ = CeilDiv(tiling_.tile_size() * WidestElement(program_), kLineBytes);
}

void Evaluator::Lookahead::Advance() {
  for (int64_t i = 0; i < lines; ++i) __builtin_prefetch(next + i * kLineBytes, 0, 2);
  next += lines * kLineBytes;
}

// What follows the tile in each input that is read in order.
Evaluator::Lookaheads Evaluator::LookAhead(const Tile& tile) const {
  Lookaheads ahead;
  if (streamed_.empty() && (operations_ < kOperationsWorthPrefetching || passes_ == 1))
    return ahead;
  for (int i = 0; i < std::ssize(task_.inputs); ++i) {
    const Patch patch = PatchOf(task_.inputs[i], i, tile);
    const int64_t bytes = tile.size() * SizeOf(patch.dtype);
    if (patch.IsBlock())
      ahead.push_back({patch.first + bytes, CeilDiv(bytes, kLineBytes * passes_)});
  }
  return ahead;
}

const void* Evaluator::Run(const Tile& tile) {
  Lookaheads ahead = LookAhead(tile);
  for (size_t r = 0; r < steps_.size(); ++r) {
    const auto& [opcode, dtype, args] = program_[r];
    Step& step = steps_[r];
    if (step.is_uniform) continue;
    if (ArityOf(opcode) > 0 && step.next < 0) std::ranges::for_each(ahead, &Lookahead::Advance);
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
    } else if (step.is_chained()) {
      if (step.previous < 0) links_.clear();
      links_.push_back(LinkFor(r, out));
      if (step.next < 0) FindChain(dtype)(links_, tile.size());
    } else if (!step.loop(steps_[args[0]].result, steps_[args[1]].result, steps_[args[2]].result,
                          out, tile.size())) {
      std::atomic_ref(task_.fault->raised).store(1, std::memory_order_relaxed);
    }
  }
  for (int o = first_stored_; o < std::ssize(task_.outputs); ++o) {
    const Patch patch = OutputPatch(tile, o);
    const void* const block = steps_[ResultFor(o)].result;
    if (absl::c_linear_search(streamed_, o) && patch.IsBlock()) {
      Stream(static_cast<const std::byte*>(block), patch, ahead);
    } else if (block != patch.first) {
      patch.CopyFromBlock(block);
    }
  }
  return steps_.back().result;
}

void Evaluator::Stream(const std::byte* block, const Patch& patch, Lookaheads& ahead) {
  const int64_t bytes = patch.rows * patch.cols * SizeOf(patch.dtype);
  for (int64_t at = 0; at < bytes; at += kPieceBytes) {
    std::ranges::for_each(ahead, &Lookahead::Advance);
    StreamBytes(block + at, patch.first + at, std::min(kPieceBytes, bytes - at));
  }
}

Link Evaluator::LinkFor(Register r, void* out) const {
  const auto& [opcode, dtype, args] = program_[r];
  const Step& step = steps_[r];
  const bool reversed = ArityOf(opcode) == 2 && args[1] == step.previous;
  const Register running = args[reversed ? 1 : 0], other = args[reversed ? 0 : 1];
  // The next link has the result in registers, but as only one of its operands.
  const bool is_spent =
      step.last_use == step.next && (ArityOf(program_[step.next].opcode) == 1 ||
                                     program_[step.next].args[0] != program_[step.next].args[1]);
  return {opcode, reversed, running == step.previous ? Link::Source{} : steps_[running].AsSource(),
          steps_[other].AsSource(), is_spent ? nullptr : out};
}

Link::Source Evaluator::Step::AsSource() const {
  if (is_uniform) return {Link::Source::kRepeated, result};
  return {result == buffer ? Link::Source::kCached : Link::Source::kStreamed, result};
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
