// The weights of tuned::QuantizedProduct, times their scales. The variant defines Scale.
KERNEL(const Weight* weights, const Scale* scales, Result* out, const Index count, const int length,
       const int group, const int64_t weight_stride, const int64_t scale_stride) {
  const int packs = length / kLanes;
  for (Index job = FirstOfGrid(); job < count; job += StepOfGrid()) {
    const int64_t row = job / packs;
    const int first = job % packs * kLanes;
    const Weights<> w = Weights<>::At(weights + row * weight_stride, first);
    const float scale = Widen(scales[row * scale_stride + first / group]);
#pragma unroll
    for (int chunk = 0; chunk < kLanes; chunk += kChunk) {
      Pack<float, kChunk> values;
#pragma unroll
      for (int i = 0; i < kChunk; ++i) values.lanes[i] = w[chunk + i] * scale;
      Store(out + row * length + first + chunk, Narrow<Result>(values));
    }
  }
}
