// A program with a final reduction. The variant defines Combine, IDENTITY, and Total, which is
// wider than Result for a float sum. It also defines:
//
//   kRank    of the reduced loops
//   kAhead   how many steps a thread loads before it uses the first
//   kDown    whether the lanes of a pack belong to adjacent results, as in a sum down columns
//
// A team of `width` threads works on each result, or pack of them. They are adjacent if the reduced
// elements are, and otherwise adjacent threads take adjacent results. With gridDim.y above 1, each
// block covers a share of the elements, and the results of each share follow those of the one
// before, for a second launch.

constexpr int kResults = kDown ? kLanes : 1;
// How many steps a thread adds up in Result before it moves them to Total.
constexpr int kRun = 16;
constexpr int kRunsPerCheck = 4096;  // `stop` is in the host's memory, and slow to read.

KERNEL_WITH_BLOCKS(2)
(PARAMETERS Result* out, Fault* fault, const Axes kept, const Axes reduced, const int width,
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
    Total totals[kResults];
#pragma unroll
    for (Total& total : totals) total = static_cast<Total>(IDENTITY);
    uint32_t runs = 0;
    for (Index r = active ? blockIdx.y * width + member : reduced.count; r < reduced.count;
         r += kRun * step) {
      // A broadcast input can make this loop as long as a client likes.
      if (is_long && runs++ % kRunsPerCheck == 0 &&
          *const_cast<const volatile int64_t*>(&stop->raised))
        break;
      Result run[kResults];
#pragma unroll
      for (Result& each : run) each = IDENTITY;
      auto locate = [&](int k) { return reduced.Locate<kRank>(r + k * step, base); };
      auto take = [&](Loaded& x, int k) {
#pragma unroll
        for (int lane = 0; lane < kLanes; ++lane)
          run[lane % kResults] = Combine(run[lane % kResults], COMPUTE(x, lane));
        STORE(x, locate(k))
      };
      int k = 0;
#pragma unroll 1
      for (; k < kRun && r + (k + kAhead - 1) * step < reduced.count; k += kAhead) {
        Loaded ahead[kAhead];
#pragma unroll
        for (int a = 0; a < kAhead; ++a) ahead[a] = LOAD(locate(k + a));
#pragma unroll
        for (int a = 0; a < kAhead; ++a) take(ahead[a], k + a);
      }
#pragma unroll 1
      for (; kAhead > 1 && k < kRun && r + k * step < reduced.count; ++k) {
        Loaded x = LOAD(locate(k));
        take(x, k);
      }
#pragma unroll
      for (int i = 0; i < kResults; ++i) totals[i] = Combine(totals[i], static_cast<Total>(run[i]));
    }
    Result* results = out + base.of[kOperands - 1] + blockIdx.y * kept.count * kResults;
#pragma unroll
    for (int i = 0; i < kResults; ++i) {
      const Result result = AcrossTeam(static_cast<Result>(totals[i]), width, spacing,
                                       [](Result a, Result b) { return Combine(a, b); });
      if (active && member == 0) results[i * (kept.strides[0][kOperands - 1] / kResults)] = result;
    }
  }
}
