// Scans pieces of rows, each by a team of `width` threads. The variant defines Combine and
// IDENTITY.
//
// Long rows take three launches. The first only writes the `totals` of the pieces, the second scans
// those, and the third starts each piece from the `carries` before it.
KERNEL(const Result* in, const Result* carries, Result* out, Result* totals, const Index rows,
       const Index length, const Index pieces, const Index piece_length, const int width) {
  __shared__ Result shared[kThreads];
  const int teams = kThreads / width, member = threadIdx.x % width;
  for (Index first = static_cast<Index>(blockIdx.x) * teams; first < rows * pieces;
       first += static_cast<Index>(gridDim.x) * teams) {
    const Index piece = first + threadIdx.x / width, begin = piece % pieces * piece_length;
    const bool active = piece < rows * pieces;
    Result carry = IDENTITY;
    if (active && carries != nullptr && begin > 0) carry = carries[piece - 1];
    for (Index done = 0; done < piece_length; done += width) {
      const Index i = begin + done + member, at = piece / pieces * length + i;
      const bool inside = active && done + member < piece_length && i < length;
      Result value = IDENTITY;
      if (inside) value = in[at];
      if (member == 0) value = Combine(carry, value);
      shared[threadIdx.x] = value;
      __syncthreads();
      for (int distance = 1; distance < width; distance *= 2) {
        if (member >= distance) value = Combine(shared[threadIdx.x - distance], value);
        __syncthreads();
        shared[threadIdx.x] = value;
        __syncthreads();
      }
      carry = shared[threadIdx.x - member + width - 1];
      __syncthreads();
      if (inside && out != nullptr) out[at] = value;
    }
    if (active && member == 0 && totals != nullptr) totals[piece] = carry;
  }
}
