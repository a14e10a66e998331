// Gather and scatter.
#include <algorithm>
#include <atomic>

#include "core/cpu/combine.h"
#include "core/cpu/kernels.h"
#include "core/cpu/tiling.h"

namespace tensord::cpu {
namespace {

// Pairs each element of `dense` with the element of `indexed` that its index selects along `dim`.
class IndexedWalk {
 public:
  IndexedWalk(const Task& task, const Strided& dense, const Strided& indexed, IndexedDim along)
      : task_(task),
        dense_(dense),
        indexed_(indexed),
        along_(along),
        stride_(indexed.layout.strides[along.dim]),
        tiling_(Plan(task.inputs[0].layout, dense.layout, indexed.layout, along.dim)) {}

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
    // A client may write shared indices meanwhile, so each is read exactly once.
    const volatile int64_t* indices = reinterpret_cast<int64_t*>(task_.inputs[0].base) + start(1);
    T* indexed = reinterpret_cast<T*>(indexed_.base) + start(2);
    const int64_t steps[] = {tiling_.col_stride(0), tiling_.col_stride(1), tiling_.col_stride(2)};
    const int64_t cols = tile.cols, stride = stride_, bound = along_.bound,
                  lowest = along_.wraps ? -bound : 0;
    auto with_place = [&](int64_t index, auto use) {
      if (index >= lowest && index < bound) {
        use(indexed + (index < 0 ? index + bound : index) * stride);
      } else if (std::atomic_ref(task_.fault->raised).exchange(1) == 0) {
        task_.fault->index = index;
      }
    };
    // One index for a whole row, as in an embedding.
    if (steps[0] == 1 && steps[1] == 0 && steps[2] == 1) {
      return with_place(*indices, [&](T* place) {
        for (int64_t c = 0; c < cols; ++c) visit(dense[c], place[c]);
      });
    }
    for (int64_t c = 0; c < cols; ++c)
      with_place(indices[c * steps[1]],
                 [&](T* place) { visit(dense[c * steps[0]], place[c * steps[2]]); });
  }

  const Task& task_;
  const Strided& dense_;
  const Strided& indexed_;
  const IndexedDim along_;
  const int64_t stride_;
  const Tiling tiling_;
};

}  // namespace

void Run(const GatherKernel& kernel, const Task& task, const Workers& workers) {
  const IndexedWalk walk(task, task.output(), task.inputs[1], kernel);
  VisitBits(task.output().dtype, [&]<typename T>(T) {
    workers.ForEach(walk.jobs(), [&](int64_t job) {
      walk.RunJob<T>(job, [](T& output, T source) { output = source; });
    });
  });
}

// One thread does it all, so that repeated indices take effect in the same order every time.
void Run(const ScatterKernel& kernel, const Task& task, const Workers& workers) {
  const IndexedWalk walk(task, task.inputs[1], task.output(), kernel);
  auto run = [&]<typename T>(T, auto visit) {
    for (int64_t job = 0; job < walk.jobs() && !workers.cancelled; ++job)
      walk.RunJob<T>(job, visit);
  };
  if (!kernel.combine) {
    return VisitBits(task.output().dtype, [&]<typename T>(T zero) {
      run(zero, [](T source, T& output) { output = source; });
    });
  }
  VisitType(task.output().dtype, [&]<typename T>(T zero) {
    VisitCombine<T>(*kernel.combine, [&](auto combine) {
      run(zero, [=](T source, T& output) { output = combine(output, source); });
    });
  });
}

}  // namespace tensord::cpu
