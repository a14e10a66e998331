// A few vectors times a matrix whose columns are rows in memory, as in a linear layer while a model
// decodes. It reads each weight once, as it is stored. The variant defines Input, Scale, Bias,
// kVectors, and kScaled for weights in groups.
//
// A team of `width` threads works on kColumns results of each vector, so that it widens an element
// of the input once for all of them. The order of the sums does not depend on Input or Weight.
constexpr int kColumns = 4;

KERNEL_WITH_BLOCKS(kVectors > 1 || sizeof(Weight) > 2 ? 1 : 2)
(const Input* in, const Weight* weights, const Scale* scales, const Bias* bias, Result* out,
 const int vectors, const int columns, const int depth, const int group, const int64_t stride,
 const int64_t weight_stride, const int64_t scale_stride, const int width) {
  const int first_vector = blockIdx.y * kVectors,
            first_column = (blockIdx.x * (kThreads / width) + threadIdx.x / width) * kColumns;
  // Those past the end repeat the last, and are not written.
  auto vector = [&](int v) { return Smaller(first_vector + v, vectors - 1); };
  auto column = [&](int c) { return Smaller(first_column + c, columns - 1); };

  float sums[kVectors][kColumns] = {};
  for (int k = threadIdx.x % width * kLanes; k < depth; k += width * kLanes) {
    Weights<> w[kColumns];
    float scale[kColumns], parts[kVectors][kColumns] = {};
#pragma unroll
    for (int c = 0; c < kColumns; ++c) {
      w[c] = Weights<>::At(weights + column(c) * weight_stride, k);
      scale[c] = kScaled ? Widen(scales[column(c) * scale_stride + k / group]) : 1;
    }
#pragma unroll
    for (int chunk = 0; chunk < kLanes; chunk += kChunk) {
#pragma unroll
      for (int v = 0; v < kVectors; ++v) {
        const auto x = Widen(LoadAnywhere<kChunk>(in + vector(v) * stride + k + chunk));
#pragma unroll
        for (int c = 0; c < kColumns; ++c) {
#pragma unroll
          for (int i = 0; i < kChunk; ++i)
            parts[v][c] = fmaf(x.lanes[i], w[c][chunk + i], parts[v][c]);
        }
      }
    }
#pragma unroll
    for (int v = 0; v < kVectors; ++v) {
#pragma unroll
      for (int c = 0; c < kColumns; ++c) sums[v][c] = fmaf(parts[v][c], scale[c], sums[v][c]);
    }
  }

#pragma unroll
  for (int v = 0; v < kVectors; ++v) {
#pragma unroll
    for (int c = 0; c < kColumns; ++c) {
      const float sum = TeamSum(sums[v][c], width);
      if (threadIdx.x % width != 0 || first_vector + v >= vectors || first_column + c >= columns)
        continue;
      out[int64_t{vector(v)} * columns + column(c)] =
          Narrow<Result>(bias != nullptr ? sum + Widen(bias[column(c)]) : sum);
    }
  }
}
