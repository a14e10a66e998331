// Products of a matrix and a vector. They go at the speed at which the matrix is read, so those
// that share one can be joined, and then read it once.
#ifndef CORE_CPU_VECTOR_PRODUCTS_H_
#define CORE_CPU_VECTOR_PRODUCTS_H_

#include "absl/types/span.h"
#include "core/cpu/thread_pool.h"
#include "core/device/task.h"

namespace tensord::cpu {

// Whether the task multiplies one matrix and one vector. A batch of such products does not count.
bool IsVectorProduct(const Task& task);

// Whether it is a vector product that would gain from being joined.
bool IsJoinable(const Task& task);

// Whether `tasks` are joinable, have room for one more, and multiply by the matrix of `product`,
// which must be joinable.
bool CanJoin(absl::Span<const Task* const> tasks, const Task& product);

// Takes one vector product and any that have joined it. None may write what another uses. Each gets
// the bits that it would get alone.
void RunVectorProducts(absl::Span<const Task* const> tasks, const Workers& workers);

}  // namespace tensord::cpu

#endif  // CORE_CPU_VECTOR_PRODUCTS_H_
