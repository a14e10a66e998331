// Stands in for libcufft: batches of adjacent complex rows, transformed by the definition.
#include <cufft.h>

#include <complex>
#include <map>
#include <numbers>
#include <vector>

#include "tests/emulator/machine.h"
#include "tests/emulator/operands.h"

using namespace emulator;

namespace {

struct Plan {
  int device;
  bool allocates = true;
  cufftType type = CUFFT_C2C;
  int64_t length = 0, rows = 0;
  Stream* stream = nullptr;
  void* work = nullptr;

  int64_t work_bytes() const { return 8 * length; }
};

std::map<cufftHandle, Plan> plans;  // Guarded by the machine's lock.

cufftResult WithPlan(cufftHandle handle, const std::function<bool(Machine&, Plan&)>& body) {
  const CUresult result = Machine::Call([&](Machine& machine) {
    const auto found = plans.find(handle);
    const bool valid = found != plans.end() && found->second.device == Machine::Current() &&
                       body(machine, found->second);
    return valid ? CUDA_SUCCESS : machine.Violation("cuFFT is given a bad plan or argument");
  });
  return result == CUDA_SUCCESS ? CUFFT_SUCCESS : CUFFT_EXEC_FAILED;
}

template <typename T>
void Transform(const std::complex<T>* x, std::complex<T>* y, const Plan& plan, int sign) {
  const int64_t n = plan.length;
  std::vector<std::complex<double>> roots(n);
  for (int64_t i = 0; i < n; ++i) roots[i] = std::polar(1.0, sign * 2 * std::numbers::pi * i / n);
  for (int64_t at = 0; at < plan.rows * n; ++at) {
    std::complex<double> sum = 0;
    for (int64_t i = 0; i < n; ++i)
      sum += std::complex<double>(x[at / n * n + i]) * roots[at % n * i % n];
    y[at] = sum;
  }
}

template <typename T>
cufftResult Execute(cufftHandle handle, cufftType type, cudaDataType element, void* in, void* out,
                    int sign) {
  return WithPlan(handle, [=](Machine& machine, Plan& plan) {
    if (plan.type != type || plan.stream == nullptr || plan.allocates || in == out) return false;
    const std::vector<Use> uses = {Reads(in, element, plan.rows, plan.length),
                                   Writes(out, element, plan.rows, plan.length),
                                   Writes(plan.work, CUDA_R_8U, plan.work_bytes())};
    return machine.Enqueue(*plan.stream, {"fft", uses, [=] {
                                            Transform(OnHost<std::complex<T>>(in),
                                                      OnHost<std::complex<T>>(out), plan, sign);
                                          }}) == CUDA_SUCCESS;
  });
}

}  // namespace

cufftResult cufftCreate(cufftHandle* handle) {
  Machine::Call([&](Machine&) {
    static cufftHandle last = 0;
    plans[*handle = ++last] = {Machine::Current()};
    return CUDA_SUCCESS;
  });
  return CUFFT_SUCCESS;
}

cufftResult cufftDestroy(cufftHandle handle) {
  return WithPlan(handle, [=](Machine&, Plan&) { return plans.erase(handle) == 1; });
}

cufftResult cufftSetAutoAllocation(cufftHandle handle, int allocates) {
  return WithPlan(handle, [=](Machine&, Plan& plan) {
    plan.allocates = allocates != 0;
    return plan.length == 0;
  });
}

cufftResult cufftMakePlanMany64(cufftHandle handle, int rank, long long* sizes,
                                long long* in_layout, long long /*in_stride*/,
                                long long /*in_distance*/, long long* out_layout,
                                long long /*out_stride*/, long long /*out_distance*/,
                                cufftType type, long long rows, size_t* work_bytes) {
  return WithPlan(handle, [=](Machine&, Plan& plan) {
    plan = {plan.device, plan.allocates, type, sizes[0], rows};
    *work_bytes = plan.work_bytes();
    return rank == 1 && in_layout == nullptr && out_layout == nullptr && sizes[0] > 0 && rows > 0;
  });
}

cufftResult cufftSetStream(cufftHandle handle, cudaStream_t stream) {
  return WithPlan(handle, [=](Machine&, Plan& plan) {
    return (plan.stream = reinterpret_cast<Stream*>(stream)) != nullptr;
  });
}

cufftResult cufftSetWorkArea(cufftHandle handle, void* work) {
  return WithPlan(handle, [=](Machine&, Plan& plan) { return (plan.work = work) != nullptr; });
}

cufftResult cufftExecC2C(cufftHandle handle, cufftComplex* in, cufftComplex* out, int direction) {
  return Execute<float>(handle, CUFFT_C2C, CUDA_C_32F, in, out, direction);
}

cufftResult cufftExecZ2Z(cufftHandle handle, cufftDoubleComplex* in, cufftDoubleComplex* out,
                         int direction) {
  return Execute<double>(handle, CUFFT_Z2Z, CUDA_C_64F, in, out, direction);
}
