// Combines the values of a team of `width` threads that lie `spacing` apart, and gives each of them
// the result. Both are powers of two. Every thread of the block must call this.
template <typename T, typename Combine>
T AcrossTeam(T value, int width, int spacing, Combine combine) {
  const int span = width * spacing;
  int distance = spacing;
  for (; distance < span && distance < kWarp; distance *= 2) {
    T other;
    if constexpr (kIsComplex<T>) {
      other.re = __shfl_xor_sync(0xFFFFFFFF, value.re, distance);
      other.im = __shfl_xor_sync(0xFFFFFFFF, value.im, distance);
    } else {
      other = __shfl_xor_sync(0xFFFFFFFF, value, distance);
    }
    value = combine(value, other);
  }
  if (distance >= span) return value;

  __shared__ T shared[kThreads];
  shared[threadIdx.x] = value;
  __syncthreads();
  const T* team = shared + (threadIdx.x & ~(span - distance));
  value = team[0];
  for (int warp = distance; warp < span; warp += distance) value = combine(value, team[warp]);
  __syncthreads();
  return value;
}

template <typename T>
T TeamSum(T value, int width, int spacing = 1) {
  return AcrossTeam(value, width, spacing, [](T a, T b) { return a + b; });
}

// It passes over NaN.
template <typename T>
T TeamMax(T value, int width, int spacing = 1) {
  return AcrossTeam(value, width, spacing, [](T a, T b) { return fmax(a, b); });
}
