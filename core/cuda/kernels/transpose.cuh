// An elementwise program with inputs that run across the output. Those pass through shared memory,
// so that both reads and writes touch adjacent addresses. The variant defines TILES, which declares
// that memory, and STAGE(at), which fills it at `row` and `col`. LOAD reads it there.
//
// `plane` has the axis along which the output is adjacent, then that along which those inputs are.
constexpr int kSide = 32;

KERNEL(VERDICT PARAMETERS Result* out, Fault* fault, const Axes plane, const Axes rest) {
  RETURN_IF_CALLED_OFF;
  TILES
  const Index across = (plane.sizes[0] + kSide - 1) / kSide,
              down = (plane.sizes[1] + kSide - 1) / kSide;
  const int near = threadIdx.x % kSide;
  for (Index t = blockIdx.x; t < across * down * rest.count; t += gridDim.x) {
    const Index left = t % across * kSide, top = t / across % down * kSide;
    const Offsets corner = rest.Locate(t / (across * down));
    auto inside = [&](int row, int col) {
      return top + row < plane.sizes[1] && left + col < plane.sizes[0];
    };
    auto locate = [&](int row, int col) {
      Offsets at = corner;
#pragma unroll
      for (int i = 0; i < kOperands; ++i) {
        at.of[i] += (left + col) * plane.strides[0][i] + (top + row) * plane.strides[1][i];
      }
      return at;
    };
#pragma unroll
    for (int far = 0; far < kSide; far += kThreads / kSide) {
      const int row = near, col = far + threadIdx.x / kSide;
      if (!inside(row, col)) continue;
      const Offsets at = locate(row, col);
      STAGE(at)
    }
    __syncthreads();
#pragma unroll
    for (int far = 0; far < kSide; far += kThreads / kSide) {
      const int row = far + threadIdx.x / kSide, col = near;
      if (!inside(row, col)) continue;
      const Offsets at = locate(row, col);
      Loaded x = LOAD(at);
      out[at.of[kOperands - 1]] = COMPUTE(x, 0);
      STORE(x, at)
    }
    __syncthreads();
  }
}
