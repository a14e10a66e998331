// Gather, or scatter if the variant defines SCATTER, which says how an element reaches its place.
// The operands are the indices, the source and the output, and `stride` is that of the indexed
// dimension, which `axes` leave out.
template <typename T>
void AddTo(T* sum, T x) {
  if constexpr (kIsComplex<T>) {
    atomicAdd(&sum->re, x.re);
    atomicAdd(&sum->im, x.im);
  } else if constexpr (kIsWhole<T>) {
    atomicAdd(reinterpret_cast<uint64_t*>(sum), static_cast<uint64_t>(x));
  } else {
    atomicAdd(sum, x);
  }
}

// Word is the unsigned integer of T's size.
template <typename Word, typename T, typename Combine>
void CombineInto(T* place, T x, Combine combine) {
  union {
    Word bits;
    T value;
  } seen = {*reinterpret_cast<Word*>(place)}, wanted;
  for (Word expected = ~seen.bits; seen.bits != expected;) {
    expected = seen.bits;
    wanted.value = combine(seen.value, x);
    seen.bits = atomicCAS(reinterpret_cast<Word*>(place), expected, wanted.bits);
  }
}

KERNEL(VERDICT const int64_t* indices, const Result* source, Result* out, Fault* fault,
       const Axes axes, const int64_t lowest, const int64_t bound, const int64_t stride) {
  RETURN_IF_CALLED_OFF;
  for (Index i = FirstOfGrid(); i < axes.count; i += StepOfGrid()) {
    const Offsets at = axes.Locate(i);
    const int64_t index = indices[at.of[0]];
    if (index < lowest || index >= bound) {
      *fault = {1, index};
      continue;
    }
    const int64_t shift = (index < 0 ? index + bound : index) * stride;
#ifdef SCATTER
    Result* place = out + at.of[2] + shift;
    const Result x = source[at.of[1]];
    SCATTER;
#else
    out[at.of[2]] = source[at.of[1] + shift];
#endif
  }
}
