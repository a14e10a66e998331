// A program with a final reduction. The variant defines Combine, IDENTITY, and Total, which is
// wider than Result for a float sum.
//
// A team of `width` threads works on each result. They are adjacent if the reduced elements are,
// and otherwise adjacent threads take adjacent results. With gridDim.y above 1, each block covers a
// share of the elements, and the results of share y go to out + y * kept.count, for a second
// launch.

// How many steps a thread adds up in Result before it moves them to Total.
constexpr int kRun = 16;
constexpr int kRunsPerCheck = 4096;  // `stop` is in the host's memory, and slow to read.

// Left to itself, the compiler spills registers to fit one more block on a multiprocessor.
#undef KERNEL
#define KERNEL extern "C" __global__ void __launch_bounds__(kThreads, 3) kernel

KERNEL(PARAMETERS Result* out, Fault* fault, const Axes kept, const Axes reduced, const int width,
       const int spacing, const Fault* stop) {
  const int teams = kThreads / width;
  const int member = threadIdx.x / spacing % width,
            team = spacing == 1 ? threadIdx.x / width : threadIdx.x % teams;
  const Index step = static_cast<Index>(gridDim.y) * width;
  const bool is_long = reduced.count / step > kRun * kRunsPerCheck;
  for (Index first = static_cast<Index>(blockIdx.x) * teams; first < kept.count;
       first += static_cast<Index>(gridDim.x) * teams) {
    const bool active = first + team < kept.count;
    const Offsets base = kept.Locate(active ? first + team : 0);
    Total total = static_cast<Total>(IDENTITY);
    uint32_t runs = 0;
    for (Index r = active ? blockIdx.y * width + member : reduced.count; r < reduced.count;
         r += kRun * step) {
      // A broadcast input can make this loop as long as a client likes.
      if (is_long && runs++ % kRunsPerCheck == 0 &&
          *const_cast<const volatile int64_t*>(&stop->raised))
        break;
      Result run = IDENTITY;
      auto take = [&](int k) {
        const Offsets at = reduced.Locate(r + k * step, base);
        LOAD(at)
#pragma unroll
        for (int lane = 0; lane < kLanes; ++lane) run = Combine(run, COMPUTE(lane));
        STORE(at)
      };
      if (r + (kRun - 1) * step < reduced.count) {
        // With no test between them, several loads are in flight at once.
#pragma unroll 4
        for (int k = 0; k < kRun; ++k) take(k);
      } else {
        for (int k = 0; r + k * step < reduced.count; ++k) take(k);
      }
      total = Combine(total, static_cast<Total>(run));
    }
    const Result result = AcrossTeam(static_cast<Result>(total), width, spacing,
                                     [](Result a, Result b) { return Combine(a, b); });
    if (active && member == 0) out[base.of[kOperands - 1] + blockIdx.y * kept.count] = result;
  }
}
