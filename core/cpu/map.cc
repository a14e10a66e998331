// Elementwise programs, with or without a final reduction.
#include "core/cpu/map.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <memory>
#include <utility>
#include <variant>
#include <vector>

#include "core/cpu/kernels.h"
#include "core/cpu/loops.h"

namespace tensord::cpu {
namespace {

// A reduction with few results is split into about this many jobs at most.
constexpr int64_t kMaxPartialResults = 128;
constexpr int64_t kTilesPerFold = 64;
// Up to this size, a map is one job however its tiles are filled.
constexpr int64_t kMaxSmallElements = kElementsPerJob / 8;

// Whether the blocks of a full tile would not all fit in the L1 cache. Chains need few.
bool IsLong(const MapProgram& program) {
  return std::ranges::count_if(program.instructions(), [](const Instruction& instruction) {
           return ArityOf(instruction.opcode) > 0 &&
                  !CanChain(instruction.opcode, instruction.dtype);
         }) > 2;
}

Tiling TilingFor(const MapKernel& kernel, const Task& task) {
  absl::InlinedVector<const Layout*, 4> layouts;
  for (const Strided& input : task.inputs) layouts.push_back(&input.layout);
  for (const Strided& output : task.outputs) layouts.push_back(&output.layout);
  // A reduction's tiles set its order, so they are the same whatever has been fused with it.
  const bool is_long = !kernel.combine && IsLong(kernel.program);
  return Tiling(layouts, kernel.reduced, is_long ? kTileElements / 4 : kTileElements);
}

int64_t TilesPerJob(const Tiling& tiling) { return kElementsPerJob / tiling.tile_size(); }

void RunTiles(Evaluator& evaluator, const Tiling& tiling, int64_t begin, int64_t end) {
  const Evaluator::Workspace workspace(evaluator);
  for (int64_t t = begin; t < end; ++t) evaluator.Run(tiling.At(t));
}

void RunElementwise(const Task& task, const MapKernel& kernel, const Tiling& tiling,
                    const Workers& workers) {
  const int64_t tiles = tiling.kept_count(), per_job = TilesPerJob(tiling);
  workers.ForEach(CeilDiv(tiles, per_job), [&](int64_t job) {
    Evaluator evaluator(task, kernel, tiling);
    RunTiles(evaluator, tiling, job * per_job, std::min(tiles, (job + 1) * per_job));
  });
}

// Combines a sequence of equally long vectors pairwise, as the carries of a binary counter do, so
// that the rounding error of a sum grows with the logarithm of its length.
class PairwiseCombiner {
 public:
  PairwiseCombiner(Loop combine, int64_t slot_bytes, int64_t max_count)
      : combine_(combine),
        slot_bytes_(slot_bytes),
        slots_(new std::byte[slot_bytes * (std::bit_width<uint64_t>(max_count) + 1)]) {}

  // Where to write the next vector.
  std::byte* next() { return Slot(depth_); }

  // `vector` is `next()`, or stays as it is until the result has been used.
  void Push(const std::byte* vector, int64_t width) {
    stack_[depth_++] = vector;
    for (int carries = std::countr_one(count_++); carries > 0; --carries) CombineTop(width);
  }

  // Returns the result, and starts over.
  const std::byte* Finish(int64_t width) {
    while (depth_ > 1) CombineTop(width);
    depth_ = 0;
    count_ = 0;
    return stack_[0];
  }

 private:
  std::byte* Slot(int index) { return slots_.get() + index * slot_bytes_; }

  void CombineTop(int64_t width) {
    --depth_;
    combine_(stack_[depth_ - 1], stack_[depth_], nullptr, Slot(depth_ - 1), width);
    stack_[depth_ - 1] = Slot(depth_ - 1);
  }

  const Loop combine_;
  const int64_t slot_bytes_;
  const std::unique_ptr<std::byte[]> slots_;
  std::array<const std::byte*, 64> stack_ = {};
  int depth_ = 0;
  uint64_t count_ = 0;
};

// Each tile is folded to a vector, and the vectors of the tiles that share outputs go through a
// cascade. Long sequences are cut into segments of 2^k tiles for the threads. Those are subtrees of
// the same cascade, so the cut does not change the result.
class Reduction {
 public:
  Reduction(const Task& task, const MapKernel& kernel, const Tiling& tiling, const Workers& workers)
      : task_(task),
        kernel_(kernel),
        tiling_(tiling),
        workers_(workers),
        size_(SizeOf(task.output().dtype)),
        combine_(FindLoop(*kernel.combine, task.output().dtype, task.output().dtype)),
        fold_(FindFold(*kernel.combine, task.output().dtype)) {}

  void Run() const {
    const int64_t kept = tiling_.kept_count(), length = tiling_.reduced_count();
    const int64_t max_segments = std::max<int64_t>(1, kMaxPartialResults / kept);
    const int64_t segment =
        std::bit_ceil<uint64_t>(std::max(TilesPerJob(tiling_), CeilDiv(length, max_segments)));
    if (length > segment) return RunInSegments(segment);

    const int64_t per_job = CeilDiv(TilesPerJob(tiling_), length);
    workers_.ForEach(CeilDiv(kept, per_job), [&](int64_t job) {
      Evaluator evaluator(task_, kernel_, tiling_);
      RunWhole(evaluator, job * per_job, std::min(kept, (job + 1) * per_job));
    });
  }

  // Computes the results at some of the kept coordinates, from start to end.
  void RunWhole(Evaluator& evaluator, int64_t begin, int64_t end) const {
    const Evaluator::Workspace workspace(evaluator);
    const int64_t length = tiling_.reduced_count();
    PairwiseCombiner cascade = NewCascade(length);
    for (int64_t k = begin; k < end; ++k)
      Results(evaluator, k).CopyFromBlock(Reduce(evaluator, cascade, k, 0, length));
  }

 private:
  void RunInSegments(int64_t segment) const {
    const int64_t kept = tiling_.kept_count(), length = tiling_.reduced_count();
    const int64_t segments = CeilDiv(length, segment), stride = Width(tiling_.At(0)) * size_;
    std::vector<std::byte> partial(kept * segments * stride);
    workers_.ForEach(kept * segments, [&](int64_t job) {
      const int64_t k = job / segments, begin = job % segments * segment;
      Evaluator evaluator(task_, kernel_, tiling_);
      const Evaluator::Workspace workspace(evaluator);
      PairwiseCombiner cascade = NewCascade(segment);
      std::memcpy(&partial[job * stride],
                  Reduce(evaluator, cascade, k, begin, std::min(length, begin + segment)),
                  Width(tiling_.At(k)) * size_);
    });
    const Evaluator evaluator(task_, kernel_, tiling_);
    PairwiseCombiner cascade = NewCascade(segments);
    for (int64_t k = 0; k < kept; ++k) {
      const int64_t width = Width(tiling_.At(k));
      for (int64_t s = 0; s < segments; ++s) {
        cascade.Push(&partial[(k * segments + s) * stride], width);
      }
      Results(evaluator, k).CopyFromBlock(cascade.Finish(width));
    }
  }

  const std::byte* Reduce(Evaluator& evaluator, PairwiseCombiner& cascade, int64_t kept,
                          int64_t begin, int64_t end) const {
    int64_t width = 0;
    const bool only_loads = kernel_.program.result() == 0 &&
                            kernel_.program[0].opcode == Opcode::kLoad && task_.outputs.size() == 1;
    // Cancelled work still does one tile, so that Finish has a result to return.
    for (int64_t r = begin; r == begin || (r < end && !workers_.cancelled);) {
      const Tile tile = tiling_.At(kept, r);
      const auto* block = static_cast<const std::byte*>(evaluator.Run(tile));
      width = Width(tile);
      // Where the block is the input itself, the fold can take the next tiles with it.
      const int64_t tiles =
          only_loads ? std::min({tiling_.AdjacentTiles(r), end - r, kTilesPerFold}) : 0;
      if (tiles > 1) {
        alignas(Complex<double>) std::byte folded[kTilesPerFold * sizeof(Complex<double>)];
        fold_(block, tiles, tile.cols, folded);
        for (int64_t t = 0; t < tiles; ++t)
          cascade.Push(
              static_cast<std::byte*>(std::memcpy(cascade.next(), folded + t * size_, size_)), 1);
        r += tiles;
      } else {
        // A row of the input has nothing to fold, and is combined from where it lies.
        const bool in_input =
            only_loads && tile.rows == 1 && !tiling_.reduces_cols() && tiling_.col_stride(0) == 1;
        if (!in_input) FoldTile(tile, block, cascade.next());
        cascade.Push(in_input ? block : cascade.next(), width);
        ++r;
      }
    }
    return cascade.Finish(width);
  }

  // `out` has room for a whole tile.
  void FoldTile(const Tile& tile, const std::byte* block, std::byte* out) const {
    if (tiling_.reduces_cols()) {
      return fold_(block, Width(tile), tile.size() / Width(tile), out);
    }
    const int64_t row_bytes = tile.cols * size_;
    int64_t rows = tiling_.reduces_rows() ? tile.rows : 1;
    if (rows == 1) std::memcpy(out, block, Width(tile) * size_);
    // Combines the last rows into the first until one is left.
    for (; rows > 1; rows -= rows / 2, block = out) {
      const int64_t half = rows / 2;
      combine_(block, block + (rows - half) * row_bytes, nullptr, out, half * tile.cols);
      if (rows % 2 != 0) std::memmove(out + half * row_bytes, block + half * row_bytes, row_bytes);
    }
  }

  // How many results a tile contributes to.
  int64_t Width(const Tile& tile) const {
    return (tiling_.reduces_rows() ? 1 : tile.rows) * (tiling_.reduces_cols() ? 1 : tile.cols);
  }

  Patch Results(const Evaluator& evaluator, int64_t kept) const {
    Patch patch = evaluator.OutputPatch(tiling_.At(kept));
    if (tiling_.reduces_rows()) patch.rows = 1;
    if (tiling_.reduces_cols()) patch.cols = 1;
    return patch;
  }

  PairwiseCombiner NewCascade(int64_t count) const {
    return {combine_, tiling_.tile_size() * size_, count};
  }

  const Task& task_;
  const MapKernel& kernel_;
  const Tiling& tiling_;
  const Workers& workers_;
  const int64_t size_;
  const Loop combine_;
  const Fold fold_;
};

}  // namespace

void Run(const MapKernel& kernel, const Task& task, const Workers& workers) {
  const Tiling tiling = TilingFor(kernel, task);
  if (kernel.combine) {
    Reduction(task, kernel, tiling, workers).Run();
  } else {
    RunElementwise(task, kernel, tiling, workers);
  }
}

bool SmallMap::Suits(const Task& task) {
  return std::holds_alternative<MapKernel>(task.kernel) &&
         task.output().layout.numel() <= kMaxSmallElements;
}

SmallMap::SmallMap(Task task)
    : task_(std::move(task)),
      tiling_(TilingFor(std::get<MapKernel>(task_.kernel), task_)),
      evaluator_(task_, std::get<MapKernel>(task_.kernel), tiling_) {}

void SmallMap::Run(const Workers& workers) {
  const auto& kernel = std::get<MapKernel>(task_.kernel);
  if (kernel.combine) {
    Reduction(task_, kernel, tiling_, workers).RunWhole(evaluator_, 0, tiling_.kept_count());
  } else {
    RunTiles(evaluator_, tiling_, 0, tiling_.kept_count());
  }
}

}  // namespace tensord::cpu
