// Softmax along rows, each by a team of `width` threads. The variant defines kLog and kHeld.
//
// If kHeld is not 0, each thread has at most that many elements and keeps them in registers, so
// memory is read once. Otherwise the row is read again for each pass.
KERNEL(const Result* in, Result* out, const Index rows, const Index length, const int width) {
  const Result lowest = -__int_as_float(0x7F800000);
  const int teams = kThreads / width, member = threadIdx.x % width;
  for (Index first = static_cast<Index>(blockIdx.x) * teams; first < rows;
       first += static_cast<Index>(gridDim.x) * teams) {
    const Index row = first + threadIdx.x / width, end = row < rows ? length : 0,
                start = row < rows ? row * length : 0;
    Result held[kHeld > 0 ? kHeld : 1];
#pragma unroll
    for (int k = 0; k < kHeld; ++k) {
      if (member + k * width < end) held[k] = in[start + member + k * width];
    }
    auto for_each = [&](auto visit) {
#pragma unroll
      for (int k = 0; k < kHeld; ++k) {
        if (member + k * width < end) visit(member + k * width, held[k]);
      }
      for (Index i = member; kHeld == 0 && i < end; i += width) visit(i, in[start + i]);
    };

    Result max = lowest;
    for_each([&](Index, Result x) { max = Larger(max, x); });
    max = AcrossTeam(max, width, 1, [](Result a, Result b) { return Larger(a, b); });
    double long_sum = 0;
    Result sum = 0;
    for_each([&](Index, Result x) {
      if constexpr (kHeld > 0) {
        sum += exp(x - max);
      } else {
        long_sum += exp(x - max);
      }
    });
    sum = AcrossTeam(sum + static_cast<Result>(long_sum), width, 1,
                     [](Result a, Result b) { return a + b; });
    const Result scale = kLog ? log(sum) : 1 / sum;
    for_each(
        [&](Index i, Result x) { out[start + i] = kLog ? x - max - scale : exp(x - max) * scale; });
  }
}
