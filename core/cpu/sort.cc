// Sorting. Each element becomes one unsigned integer, with its order in the upper half and its
// index in the lower. No two are equal, so Highway's vectorized quicksort gives a stable order.
#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "core/cpu/kernels.h"
#include "hwy/contrib/sort/vqsort.h"

namespace tensord::cpu {
namespace {

template <typename T>
using Order = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

// Compares as `x` does.
template <typename T>
Order<T> OrderOf(T x) {
  constexpr Order<T> kSign = Order<T>{1} << (8 * sizeof(Order<T>) - 1);
  if constexpr (std::is_floating_point_v<T>) {
    const auto bits = std::bit_cast<Order<T>>(x + 0);  // The sum turns -0 into 0.
    return scalar::IsNan(x) ? ~Order<T>{0} : bits & kSign ? ~bits : bits | kSign;
  } else {
    return std::is_signed_v<T> ? x ^ kSign : x;
  }
}

bool FitsInWord(const Strided& input) {
  return SizeOf(input.dtype) <= 4 && input.layout.shape.back() <= UINT32_MAX;
}

template <typename T, typename Key>
void SortRow(const T* x, int64_t length, bool descending, Key* keys, int64_t* indices,
             int64_t count) {
  for (int64_t i = 0; i < length; ++i) {
    const uint64_t order = descending ? ~OrderOf(x[i]) : OrderOf(x[i]);
    if constexpr (sizeof(Key) == 8) {
      keys[i] = order << 32 | i;
    } else {
      keys[i] = {.lo = static_cast<uint64_t>(i), .hi = order};
    }
  }
  if (count < length) hwy::VQSelect(keys, length, count, hwy::SortAscending());
  hwy::VQSort(keys, count, hwy::SortAscending());
  for (int64_t i = 0; i < count; ++i) {
    if constexpr (sizeof(Key) == 8) {
      indices[i] = static_cast<uint32_t>(keys[i]);
    } else {
      indices[i] = keys[i].lo;
    }
  }
}

}  // namespace

// A full sort of narrow keys works in its output.
int64_t ScratchBytes(const SortKernel& /*kernel*/, const Task& task) {
  const Strided& input = task.inputs[0];
  if (!FitsInWord(input)) return input.layout.numel() * sizeof(hwy::uint128_t);
  return task.output().layout.shape == input.layout.shape ? 0
                                                          : input.layout.numel() * sizeof(uint64_t);
}

void Run(const SortKernel& kernel, const Task& task, const Workers& workers) {
  const Strided &input = task.inputs[0], &room = task.outputs.back();
  const int64_t length = input.layout.shape.back(), count = task.output().layout.shape.back();
  VisitRealType(input.dtype, [&]<typename T>(T) {
    ForEachRows(input.layout, workers, [&](int64_t first, int64_t rows) {
      // The rows of a job take turns in the scratch memory of the first, which stays in the cache.
      for (int64_t row = first; row < first + rows; ++row) {
        auto sort = [&](auto* keys) {
          SortRow(input.first<T>() + row * length, length, kernel.descending,
                  keys + (task.outputs.size() > 1 ? first : row) * length,
                  task.output().first<int64_t>() + row * count, count);
        };
        FitsInWord(input) ? sort(room.first<uint64_t>()) : sort(room.first<hwy::uint128_t>());
      }
    });
  });
}

}  // namespace tensord::cpu
