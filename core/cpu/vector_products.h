// Products of a matrix and a vector. They go at the speed at which the matrix is read, so those
// that share one can be joined, and then read it once.
#ifndef CORE_CPU_VECTOR_PRODUCTS_H_
#define CORE_CPU_VECTOR_PRODUCTS_H_

#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "core/cpu/product_loops.h"
#include "core/cpu/thread_pool.h"
#include "core/device/task.h"

namespace tensord::cpu {

// Whether the task multiplies one matrix and one vector. A batch of such products does not count.
bool IsVectorProduct(const Task& task);

// Whether a product is one of those, and our own loop does it and not BLAS. This depends on the
// task alone, so that joining products changes no bit, and not on the dtypes of its inputs.
bool SuitsVectorLoop(const Task& product);

// Whether it is a vector product that would gain from being joined.
bool IsJoinable(const Task& task);

// Whether `tasks` are joinable, have room for one more, and multiply by the matrix of `product`,
// which must be joinable.
bool CanJoin(absl::Span<const Task* const> tasks, const Task& product);

// Takes one vector product and any that have joined it. None may write what another uses. Each gets
// the bits that it would get alone.
void RunVectorProducts(absl::Span<const Task* const> tasks, const Workers& workers);

// Adds to `sums`, which has a place in each output, the product of the piece of the matrix that
// starts at this row and column. No line of a piece is longer than kMaxWidenedLength.
using AddPiece = absl::FunctionRef<void(int64_t row, int64_t col, Extent piece,
                                        absl::Span<std::byte* const> sums)>;

// Shares the product of a matrix and some vectors among the workers, and writes it to `outputs`.
void SumPieces(Extent whole, bool by_columns, DType dtype, absl::Span<std::byte* const> outputs,
               const Workers& workers, AddPiece add);

}  // namespace tensord::cpu

#endif  // CORE_CPU_VECTOR_PRODUCTS_H_
