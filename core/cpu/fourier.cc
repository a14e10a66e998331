// Fourier transforms, by the KISS FFT that dlib ships. dlib's own entry points keep every plan for
// good, so this goes one level below them.
#include <complex>

#include "core/cpu/ballast.h"
#include "core/cpu/kernels.h"
#include "dlib/fft/kiss_fft.h"

namespace tensord::cpu {
namespace {

template <typename T>
void Transform(bool inverse, const Task& task, const Workers& workers) {
  namespace kiss = dlib::kiss_details;
  const int64_t length = task.output().layout.shape.back();
  const kiss::kiss_fft_state<T> plan({{length}, inverse});
  const auto* x = task.inputs[0].first<std::complex<T>>();
  auto* y = task.output().first<std::complex<T>>();
  ForEachRows(task.output().layout, workers, [&](int64_t first, int64_t rows) {
    for (int64_t row = first; row < first + rows; ++row)
      kiss::kiss_fft_stride(plan, x + row * length, y + row * length, 1);
  });
}

}  // namespace

// A plan has a twiddle factor for each point.
int64_t ScratchBytes(const FourierKernel& /*kernel*/, const Task& task) {
  return BallastFor(task.output().layout.shape.back() * SizeOf(task.output().dtype));
}

void Run(const FourierKernel& kernel, const Task& task, const Workers& workers) {
  const Ballast ballast(task);
  task.output().dtype == DType::kComplex64 ? Transform<float>(kernel.inverse, task, workers)
                                           : Transform<double>(kernel.inverse, task, workers);
}

}  // namespace tensord::cpu
