// The gradient of the input in tuned::NormBackward. The variant defines Parameter. Rows are
// aligned, and held.
KERNEL_WITH_BLOCKS(kHeld > 4 ? 1 : 2)
(const Result* __restrict__ grads, const Result* __restrict__ in,
 const Parameter* __restrict__ weight, const float* means, const float* rstds,
 Result* __restrict__ out, const Index rows, const Index row_length, const Index grad_stride,
 const Index stride, const int width) {
  ForEachRow(rows, row_length, width, [&](Index r, Index length) {
    const Row grad(grads, r * grad_stride, length, width), row(in, r * stride, length, width);
    const float mean = means != nullptr ? means[r] : 0, rstd = rstds[r];
    // Gives `visit` the standardized input, and the gradient by that.
    auto for_each = [&](auto visit) {
      row.ForEach(0, [&](Pack<float> unit, Index place, int k) {
        const Pack<float> scale = weight != nullptr ? Widen(Load(weight + place)) : Splat(1.0F);
        Pack<float> g = grad.held(k);
#pragma unroll
        for (int i = 0; i < kLanes; ++i) {
          unit.lanes[i] = (unit.lanes[i] - mean) * rstd;
          g.lanes[i] *= scale.lanes[i];
        }
        visit(unit, g, place);
      });
    };
    float level = 0, slope = 0;
    for_each([&](const Pack<float>& unit, const Pack<float>& g, Index) {
#pragma unroll
      for (int i = 0; i < kLanes; ++i) {
        level += g.lanes[i];
        slope = fmaf(g.lanes[i], unit.lanes[i], slope);
      }
    });
    level = means != nullptr ? TeamSum(level, width) / row_length : 0;
    slope = TeamSum(slope, width) / row_length;
    for_each([&](const Pack<float>& unit, Pack<float> g, Index place) {
#pragma unroll
      for (int i = 0; i < kLanes; ++i)
        g.lanes[i] = fmaf(-slope, unit.lanes[i], g.lanes[i] - level) * rstd;
      Store(out + r * length + place, Narrow<Result>(g));
    });
  });
}
