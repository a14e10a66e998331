#ifndef CORE_CUDA_CODEGEN_ROW_TEAMS_H_
#define CORE_CUDA_CODEGEN_ROW_TEAMS_H_

#include <cstdint>

#include "core/cuda/codegen/grid.h"

namespace tensord::cuda {

// How the threads of a kernel that includes kernels/rows.cuh share rows of one length.
class RowTeams {
 public:
  // A row that `may_be_skewed` can start in the middle of a pack.
  RowTeams(int64_t length, int lanes, bool may_be_skewed)
      : length_(length),
        lanes_(lanes),
        packs_(CeilDiv(length + (may_be_skewed ? lanes - 1 : 0), lanes)),
        width_(TeamWidth(CeilDiv(packs_, kFewPacks))) {}

  int width() const { return width_; }
  int held() const {
    const int64_t each = CeilDiv(packs_, width_);
    return each <= kFewPacks ? kFewPacks : each <= 2 * kFewPacks ? 2 * kFewPacks : 0;
  }

  // With no arguments yet. `stride` is the longest from row to row in any operand.
  KernelLaunch Launch(Form form, DType dtype, int64_t rows, int64_t stride) const {
    return {{.form = form,
             .dtype = dtype,
             .wide_index = rows * std::max(stride, length_) > kMaxNarrowIndex,
             .lanes = static_cast<uint8_t>(lanes_),
             .settings = {{"kHeld", held()}}},
            Blocks(rows, kThreads / width_)};
  }

  // For kernels/log_sum_exp.cuh.
  TypeAlias TotalType(DType dtype) const {
    return {"Total", packs_ > kMaxFloatTerms * width_ ? DType::kFloat64 : Widened(dtype)};
  }

 private:
  static constexpr int kFewPacks = 4;
  // A thread that adds up more would lose digits in float32.
  static constexpr int64_t kMaxFloatTerms = 256;

  int64_t length_;
  int lanes_;
  int64_t packs_;
  int width_;
};

}  // namespace tensord::cuda

#endif  // CORE_CUDA_CODEGEN_ROW_TEAMS_H_
