// Gather and scatter.
#include <algorithm>
#include <atomic>

#include "core/cpu/kernels.h"
#include "core/cpu/tiling.h"
#include "core/tensor/scalar_math.h"

namespace tensord::cpu {
namespace {

// Pairs each element of `dense` with the element of `indexed` that its index selects along `dim`.
class IndexedWalk {
 public:
  IndexedWalk(const Task& task, const Strided& dense, const Strided& indexed, int dim,
              int64_t bound)
      : task_(task),
        dense_(dense),
        indexed_(indexed),
        bound_(bound),
        stride_(indexed.layout.strides[dim]),
        tiling_(Plan(task.inputs[0].layout, dense.layout, indexed.layout, dim)) {}

  int64_t jobs() const { return CeilDiv(tiling_.kept_count(), TilesPerJob()); }

  template <typename T, typename Visit>
  void RunJob(int64_t job, Visit visit) const {
    const int64_t end = std::min(tiling_.kept_count(), (job + 1) * TilesPerJob());
    for (int64_t t = job * TilesPerJob(); t < end; ++t) {
      const Tile tile = tiling_.At(t);
      for (int64_t r = 0; r < tile.rows; ++r) VisitRow<T>(tile, r, visit);
    }
  }

 private:
  static Tiling Plan(const Layout& indices, const Layout& dense, Layout indexed, int dim) {
    indexed.strides[dim] = 0;
    return Tiling({&dense, &indices, &indexed});
  }

  int64_t TilesPerJob() const { return kElementsPerJob / tiling_.tile_size(); }

  template <typename T, typename Visit>
  void VisitRow(const Tile& tile, int64_t row, Visit visit) const {
    auto start = [&](int operand) {
      return tile.offsets[operand] + row * tiling_.row_stride(operand);
    };
    T* dense = reinterpret_cast<T*>(dense_.base) + start(0);
    const int64_t* indices = reinterpret_cast<const int64_t*>(task_.inputs[0].base) + start(1);
    T* indexed = reinterpret_cast<T*>(indexed_.base) + start(2);
    const int64_t steps[] = {tiling_.col_stride(0), tiling_.col_stride(1), tiling_.col_stride(2)};
    for (int64_t c = 0; c < tile.cols; ++c) {
      const int64_t index = indices[c * steps[1]];
      if (index >= 0 && index < bound_) {
        visit(dense[c * steps[0]], indexed[c * steps[2] + index * stride_]);
      } else if (std::atomic_ref(task_.fault->raised).exchange(1) == 0) {
        task_.fault->index = index;
      }
    }
  }

  const Task& task_;
  const Strided& dense_;
  const Strided& indexed_;
  const int64_t bound_;
  const int64_t stride_;
  const Tiling tiling_;
};

}  // namespace

void Run(const GatherKernel& kernel, const Task& task, const Workers& workers) {
  const IndexedWalk walk(task, task.output, task.inputs[1], kernel.dim, kernel.bound);
  VisitStoredType(task.output.dtype, [&]<typename T>(T) {
    workers.ForEach(walk.jobs(), [&](int64_t job) {
      walk.RunJob<T>(job, [](T& output, T source) { output = source; });
    });
  });
}

// One thread does it all, so that repeated indices add up in the same order every time.
void Run(const ScatterAddKernel& kernel, const Task& task, const Workers& workers) {
  const IndexedWalk walk(task, task.inputs[1], task.output, kernel.dim, kernel.bound);
  VisitType(task.output.dtype, [&]<typename T>(T) {
    for (int64_t job = 0; job < walk.jobs() && !workers.cancelled; ++job) {
      walk.RunJob<T>(job, [](T source, T& output) { output = scalar::Plus(output, source); });
    }
  });
}

}  // namespace tensord::cpu
