// See tuned::Norm. The variant defines Parameter and kCentred. Rows are aligned, and held.
KERNEL_WITH_BLOCKS(kHeld > 4 ? 1 : 2)
(const Result* __restrict__ in, const Parameter* __restrict__ weight,
 const Parameter* __restrict__ bias, Result* __restrict__ out, float* means, float* rstds,
 const Index rows, const Index row_length, const Index stride, const float eps, const int width) {
  ForEachRow(rows, row_length, width, [&](Index r, Index length) {
    const Row row(in, r * stride, length, width);
    auto mean_of = [&](auto term) {
      float sum = 0;
      row.ForEach(0, [&](const Pack<float>& x, Index, int) {
#pragma unroll
        for (const float each : x.lanes) sum += term(each);
      });
      return TeamSum(sum, width) / row_length;
    };
    const float mean = kCentred ? mean_of([](float x) { return x; }) : 0;
    const float rstd = 1 / sqrt(mean_of([&](float x) { return (x - mean) * (x - mean); }) + eps);
    row.ForEach(0, [&](Pack<float> x, Index place, int) {
      const Pack<float> scale = weight != nullptr ? Widen(Load(weight + place)) : Splat(1.0F),
                        shift = bias != nullptr ? Widen(Load(bias + place)) : Splat(-0.0F);
#pragma unroll
      for (int i = 0; i < kLanes; ++i)
        x.lanes[i] = fmaf((x.lanes[i] - mean) * rstd, scale.lanes[i], shift.lanes[i]);
      Store(out + r * length + place, Narrow<Result>(x));
    });
    if (length == 0 || threadIdx.x % width != 0) return;
    means[r] = mean;
    rstds[r] = rstd;
  });
}
