// tuned::Attention for one query, as in "flash decoding". The variant defines Mask, kWidth and
// kHeads, which share their keys and values.
//
// A block takes those heads and `span` keys, and a team of kWidth threads takes a key at a time.
// With gridDim.y above 1, the block leaves its part for attention_merge.cuh. Keys that the mask
// hides from all its heads are not read, so a long and nearly empty cache costs little.
constexpr int kTeams = kThreads / kWidth, kWarps = kThreads / kWarp, kAhead = 4;

// Read in place of a hidden key. A load under a condition would be waited for before the next.
const Pack<Result> kZeros = {};

inline float BiasOf(uint8_t is_seen) { return is_seen ? 0 : -Infinity(); }
template <typename T>
float BiasOf(T bias) {
  return Widen(bias);
}

KERNEL_WITH_BLOCKS(kHeads > 1 ? 1 : 2)
(const Result* queries, const Result* keys, const Result* values, const Mask* masks, Result* out,
 float* statistics, float* parts, const Strides of_query, const Strides of_key,
 const Strides of_value, const Strides of_mask, const Strides of_out, const int heads,
 const int group, const int length, const int size, const int span, const float scale) {
  const int row = blockIdx.x * kHeads, element = threadIdx.x % kWidth * kLanes;
  const int begin = blockIdx.y * span, end = Smaller(length, begin + span);
  const bool has_lanes = element < size;
  keys += of_key.At(row / group, heads / group) + element;
  values += of_value.At(row / group, heads / group) + element;
  const int64_t mask_start = of_mask.At(row, heads);

  Pack<float> query[kHeads] = {}, sums[kHeads] = {};
  float highest[kHeads], totals[kHeads] = {};
#pragma unroll
  for (int h = 0; h < kHeads; ++h) {
    if (has_lanes) query[h] = Widen(Load(queries + of_query.At(row + h, heads) + element));
    highest[h] = -Infinity();
  }

  for (int first = begin; first < end; first += kAhead * kTeams) {
    auto position = [&](int a) {
      return first + a * kTeams + static_cast<int>(threadIdx.x) / kWidth;
    };
    float scores[kAhead][kHeads];
    bool is_read[kAhead] = {};
#pragma unroll
    for (int a = 0; a < kAhead; ++a) {
#pragma unroll
      for (int h = 0; h < kHeads; ++h) {
        const int64_t at = mask_start + h * of_mask.head + position(a) * of_mask.position;
        scores[a][h] = position(a) >= end ? -Infinity() : masks != nullptr ? BiasOf(masks[at]) : 0;
        is_read[a] |= has_lanes && scores[a][h] != -Infinity();
      }
    }
    Pack<Result> key[kAhead], value[kAhead];
#pragma unroll
    for (int a = 0; a < kAhead; ++a) {
      key[a] = Load(is_read[a] ? keys + position(a) * of_key.position : kZeros.lanes);
      value[a] = Load(is_read[a] ? values + position(a) * of_value.position : kZeros.lanes);
    }
#pragma unroll
    for (int h = 0; h < kHeads; ++h) {
      const float before = highest[h];
#pragma unroll
      for (int a = 0; a < kAhead; ++a) {
        float dot = 0;
#pragma unroll
        for (int i = 0; i < kLanes; ++i) dot = fmaf(query[h].lanes[i], Widen(key[a].lanes[i]), dot);
        scores[a][h] += TeamSum(dot, kWidth) * scale;
        highest[h] = fmax(highest[h], scores[a][h]);
      }
      const float shift = ShiftFor(highest[h]), kept = exp(before - shift);
      totals[h] *= kept;
#pragma unroll
      for (float& sum : sums[h].lanes) sum *= kept;
#pragma unroll
      for (int a = 0; a < kAhead; ++a) {
        const float weight = exp(scores[a][h] - shift);
        totals[h] += weight;
#pragma unroll
        for (int i = 0; i < kLanes; ++i)
          sums[h].lanes[i] = fmaf(weight, Widen(value[a].lanes[i]), sums[h].lanes[i]);
      }
    }
  }

  // The teams of each warp make one part, and then the block merges those.
  __shared__ float of_warps[kHeads][kWarps * (kWidth * kLanes + 2)];
#pragma unroll
  for (int h = 0; h < kHeads; ++h) {
    const float top = TeamMax(highest[h], kWarp / kWidth, kWidth),
                share = exp(highest[h] - ShiftFor(top)),
                total = TeamSum(totals[h] * share, kWarp / kWidth, kWidth);
#pragma unroll
    for (int i = 0; i < kLanes; ++i) {
      const Attended part = {TeamSum(sums[h].lanes[i] * share, kWarp / kWidth, kWidth), top, total};
      if (has_lanes && threadIdx.x % kWarp < kWidth)
        part.WriteTo(of_warps[h] + threadIdx.x / kWarp * (size + 2), size, element + i);
    }
  }
  __syncthreads();
  for (int job = threadIdx.x; job < kHeads * size; job += kThreads) {
    const int own = row + job / size, i = job % size;
    const Attended all = Attended::Merged(of_warps[job / size], kWarps, size, i);
    if (gridDim.y == 1) {
      all.Finish(out + of_out.At(own, heads), statistics + 2 * own, i);
    } else {
      all.WriteTo(parts + (own * gridDim.y + blockIdx.y) * (size + 2), size, i);
    }
  }
}
