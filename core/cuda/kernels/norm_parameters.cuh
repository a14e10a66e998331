// The second output of tuned::NormBackward. Each thread goes down a pack of columns of one part.
constexpr int kAhead = 4;

KERNEL_WITH_BLOCKS(2)
(const Result* grads, const Result* in, const float* means, const float* rstds, float* out,
 const Index rows, const Index length, const Index grad_stride, const Index stride,
 const Index parts) {
  const Index packs = length / kLanes, per_part = (rows + parts - 1) / parts;
  for (Index job = FirstOfGrid(); job < parts * packs; job += StepOfGrid()) {
    const Index part = job / packs, place = job % packs * kLanes;
    const Index end = Smaller(rows, (part + 1) * per_part);
    Pack<float> by_weight = {}, by_bias = {};
    for (Index first = part * per_part; first < end; first += kAhead) {
      Pack<Result> g[kAhead], x[kAhead];
      float mean[kAhead], rstd[kAhead];
#pragma unroll
      for (int a = 0; a < kAhead; ++a) {
        const Index r = Smaller<Index>(first + a, end - 1);
        g[a] = Load(grads + r * grad_stride + place);
        x[a] = Load(in + r * stride + place);
        mean[a] = means != nullptr ? means[r] : 0;
        rstd[a] = rstds[r];
      }
#pragma unroll
      for (int a = 0; a < kAhead; ++a) {
        // A branch here would take the loads with it.
        const bool counts = first + a < end;
#pragma unroll
        for (int i = 0; i < kLanes; ++i) {
          const float grad = counts ? Widen(g[a].lanes[i]) : 0;
          by_weight.lanes[i] =
              fmaf(grad, (Widen(x[a].lanes[i]) - mean[a]) * rstd[a], by_weight.lanes[i]);
          by_bias.lanes[i] += grad;
        }
      }
    }
    Store(out + part * length + place, by_weight);
    Store(out + (parts + part) * length + place, by_bias);
  }
}
