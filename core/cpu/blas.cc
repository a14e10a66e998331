#include "core/cpu/blas.h"

#include <semaphore>

namespace tensord::cpu {
namespace {

// A LAPACK routine may hold two buffers at once.
std::counting_semaphore<> permits(64);

}  // namespace

void InitializeBlas() { openblas_set_num_threads(1); }

BlasPermit::BlasPermit() { permits.acquire(); }
BlasPermit::~BlasPermit() { permits.release(); }

}  // namespace tensord::cpu
