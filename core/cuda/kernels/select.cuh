// One round of a top-k. Here Result is the type of the keys, and the variant defines Ordinal, an
// unsigned integer that is no smaller.
//
// Each block takes a piece of a row, finds the bound that `kept` of its elements reach, bit by bit,
// and sorts only those. The survivors of a row's pieces make a shorter row for the next round. With
// no `indices`, they are the positions. The last round has no `keys_out`.
constexpr int kEach = 16, kPiece = kEach * kThreads, kMaxKept = kPiece / 4;
constexpr Ordinal kTopBit = Ordinal{1} << (8 * sizeof(Ordinal) - 1);

// Larger for a larger key. NaN is the largest, and the two zeros are equal.
template <typename T>
Ordinal OrdinalOf(T key) {
  if constexpr (kIsWhole<T>) {
    return static_cast<T>(-1) < T{1} ? key ^ kTopBit : key;
  } else {
    const Ordinal bits = __builtin_bit_cast(Ordinal, key == 0 ? T{0} : key);
    return IsNan(key) ? ~Ordinal{0} : bits & kTopBit ? ~bits : bits | kTopBit;
  }
}

// Among equal keys, the earlier one comes first.
struct Entry {
  Ordinal ordinal;
  int earliness;

  bool Reaches(Entry bound) const {
    return ordinal > bound.ordinal || (ordinal == bound.ordinal && earliness >= bound.earliness);
  }
};

KERNEL(const Result* keys, const int64_t* indices, Result* keys_out, int64_t* indices_out,
       const int64_t rows, const int64_t length, const int64_t length_out, const int kept,
       const bool descending) {
  __shared__ Entry survivors[kMaxKept];
  __shared__ int found;
  const int64_t pieces = (length + kPiece - 1) / kPiece;
  for (int64_t job = blockIdx.x; job < rows * pieces; job += gridDim.x) {
    const int64_t row = job / pieces, piece = job % pieces, start = row * length + piece * kPiece;
    const int count = Smaller<int64_t>(kPiece, length - piece * kPiece),
              wanted = Smaller(kept, count);
    Entry own[kEach];
#pragma unroll
    for (int k = 0; k < kEach; ++k) {
      const int place = k * kThreads + threadIdx.x;
      const Ordinal ordinal = OrdinalOf(keys[start + Smaller(place, count - 1)]);
      own[k] = {place >= count ? 0 : descending ? ordinal : ~ordinal, kPiece - 1 - place};
    }
    if (threadIdx.x == 0) found = 0;

    Entry bound = {};
    int reaching = kPiece;
    auto raise_to = [&](Entry higher) {
      int mine = 0;
#pragma unroll
      for (const Entry entry : own) mine += entry.Reaches(higher);
      if (const int all = TeamSum(mine, kThreads); all >= wanted) {
        bound = higher;
        reaching = all;
      }
    };
    for (Ordinal bit = kTopBit; bit != 0 && reaching > wanted; bit >>= 1)
      raise_to({bound.ordinal | bit, 0});
    for (int bit = kPiece / 2; bit != 0 && reaching > wanted; bit >>= 1)
      raise_to({bound.ordinal, bound.earliness | bit});

#pragma unroll
    for (const Entry entry : own) {
      if (entry.Reaches(bound)) survivors[atomicAdd(&found, 1)] = entry;
    }
    __syncthreads();
    for (int s = threadIdx.x; s < wanted; s += kThreads) {
      const Entry entry = survivors[s];
      int64_t to = row * length_out + piece * kept - 1;
      for (int other = 0; other < wanted; ++other) to += survivors[other].Reaches(entry);
      const int64_t from = start + (kPiece - 1 - entry.earliness);
      if (keys_out != nullptr) keys_out[to] = keys[from];
      indices_out[to] = indices != nullptr ? indices[from] : from - row * length;
    }
    __syncthreads();
  }
}
