// Gather, or scatter-add if the variant defines SCATTER. The operands are the indices, the source
// and the output, and `stride` is that of the indexed dimension, which `axes` leave out.
#ifdef SCATTER
inline void AddTo(float* sum, float x) { atomicAdd(sum, x); }
inline void AddTo(double* sum, double x) { atomicAdd(sum, x); }
inline void AddTo(int64_t* sum, int64_t x) {
  atomicAdd(reinterpret_cast<uint64_t*>(sum), static_cast<uint64_t>(x));
}
inline void AddTo(uint8_t* any, uint8_t x) {
  if (x) *any = 1;
}
#endif

KERNEL(const int64_t* indices, const Result* source, Result* out, Fault* fault, const Axes axes,
       const int64_t bound, const int64_t stride) {
  for (Index i = FirstOfGrid(); i < axes.count; i += StepOfGrid()) {
    const Offsets at = axes.Locate(i);
    const int64_t index = indices[at.of[0]];
    if (index < 0 || index >= bound) {
      *fault = {1, index};
      continue;
    }
#ifdef SCATTER
    AddTo(out + at.of[2] + index * stride, source[at.of[1]]);
#else
    out[at.of[2]] = source[at.of[1] + index * stride];
#endif
  }
}
