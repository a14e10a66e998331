#include "core/cpu/blas.h"

#include <chrono>
#include <semaphore>

namespace tensord::cpu {
namespace {

// A LAPACK routine may hold two buffers at once.
std::counting_semaphore<> short_calls(48), long_calls(24);
constexpr std::chrono::milliseconds kPoll(50);

}  // namespace

void InitializeBlas() { openblas_set_num_threads(1); }

BlasPermit::BlasPermit() : is_long_(false) { short_calls.acquire(); }

BlasPermit::BlasPermit(const std::atomic<bool>& cancelled) : is_long_(true), is_granted_(false) {
  while (!is_granted_ && !cancelled) is_granted_ = long_calls.try_acquire_for(kPoll);
}

BlasPermit::~BlasPermit() {
  if (is_granted_) (is_long_ ? long_calls : short_calls).release();
}

}  // namespace tensord::cpu
