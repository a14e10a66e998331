// Plans how a kernel walks over its operands, apart from what it computes.
#ifndef CORE_CPU_TILING_H_
#define CORE_CPU_TILING_H_

#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "core/device/loop_nest.h"
#include "core/types/layout.h"

namespace tensord::cpu {

// A tile of a few operands fits in the L1 cache.
inline constexpr int64_t kTileElements = 2048;

// A rectangle of elements. In a block, they lie row after row.
struct Tile {
  int64_t rows;
  int64_t cols;
  Dims offsets;  // Of its first element, in each operand.

  int64_t size() const { return rows * cols; }
};

// Cuts the loops that PlanLoops gives into tiles.
class Tiling {
 public:
  explicit Tiling(absl::Span<const Layout* const> operands, DimMask reduced = 0,
                  int64_t tile_elements = kTileElements);

  // Tiles form a grid, with one coordinate for the dimensions that are kept and one for the
  // reduced.
  int64_t kept_count() const { return counts_[0]; }
  int64_t reduced_count() const { return counts_[1]; }
  Tile At(int64_t kept, int64_t reduced = 0) const;

  // How many full tiles of one row follow each other in the first operand's memory, from this on.
  int64_t AdjacentTiles(int64_t reduced) const;

  // Whether all tiles show the same one element of an operand.
  bool Repeats(int operand) const;

  // The size of the largest tile.
  int64_t tile_size() const { return cols().step * rows().step; }
  bool reduces_rows() const { return rows().reduced; }
  bool reduces_cols() const { return cols().reduced; }
  int64_t row_stride(int operand) const { return rows().strides[operand]; }
  int64_t col_stride(int operand) const { return cols().strides[operand]; }

 private:
  struct TiledAxis : Axis {
    int64_t step = 1;   // How much of the axis one tile covers.
    int64_t count = 1;  // How many tiles lie along it.
  };

  const TiledAxis& cols() const { return axes_[0]; }
  const TiledAxis& rows() const { return axes_[1]; }
  // Chooses the axis for the rows of a tile, and returns how many columns a tile should have.
  int64_t ChooseRows(int64_t tile_elements);

  absl::InlinedVector<TiledAxis, 3> axes_;  // Innermost first; at least two.
  Dims offsets_;
  int64_t counts_[2] = {1, 1};
};

}  // namespace tensord::cpu

#endif  // CORE_CPU_TILING_H_
