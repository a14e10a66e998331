// Combines the values of a team of `width` threads that lie `spacing` apart, and gives each of them
// the result. Both are powers of two. Every thread of the block must call this.
template <typename T, typename Combine>
T AcrossTeam(T value, int width, int spacing, Combine combine) {
  __shared__ T shared[kThreads];
  for (int distance = width / 2 * spacing; distance >= spacing; distance /= 2) {
    T other;
    if (distance < 32) {
      if constexpr (kIsComplex<T>) {
        other.re = __shfl_xor_sync(0xFFFFFFFF, value.re, distance);
        other.im = __shfl_xor_sync(0xFFFFFFFF, value.im, distance);
      } else {
        other = __shfl_xor_sync(0xFFFFFFFF, value, distance);
      }
    } else {
      shared[threadIdx.x] = value;
      __syncthreads();
      other = shared[threadIdx.x ^ distance];
      __syncthreads();
    }
    value = combine(value, other);
  }
  return value;
}
