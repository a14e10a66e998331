// Running sums, products and extremes along rows.
#include <type_traits>

#include "core/cpu/combine.h"
#include "core/cpu/kernels.h"

namespace tensord::cpu {
namespace {

// The running value is kept in double precision, so that its error does not build up.
template <typename T>
using Running = std::conditional_t<kIsComplex<T>, Complex<double>,
                                   std::conditional_t<std::is_floating_point_v<T>, double, T>>;

template <typename T>
void Scan(const Task& task, const Workers& workers, auto combine) {
  const int64_t length = task.output().layout.shape.back();
  ForEachRows(task.output().layout, workers, [&](int64_t first, int64_t rows) {
    const T* x = task.inputs[0].first<T>() + first * length;
    T* y = task.output().first<T>() + first * length;
    for (; rows > 0; --rows, x += length, y += length) {
      auto running = Convert<Running<T>>(y[0] = x[0]);
      for (int64_t i = 1; i < length; ++i) {
        running = combine(running, Convert<Running<T>>(x[i]));
        y[i] = Convert<T>(running);
      }
    }
  });
}

}  // namespace

void Run(const ScanKernel& kernel, const Task& task, const Workers& workers) {
  VisitType(task.output().dtype, [&]<typename T>(T) {
    if constexpr (std::is_floating_point_v<T>) {
      if (kernel.combine == Opcode::kLogAddExp) Scan<T>(task, workers, &scalar::LogOfSum<double>);
    }
    VisitCombine<Running<T>>(kernel.combine,
                             [&](auto combine) { Scan<T>(task, workers, combine); });
  });
}

}  // namespace tensord::cpu
