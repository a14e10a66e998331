// The variant has defined Index, Result, kOperands, kMaxAxes and kLanes. The last operand is the
// output. For a program it has also defined these:
//
//   PARAMETERS         the inputs and constants, with a final comma
//   Loaded             a pack of each input, and room for one of each side result
//   LOAD(at)           reads those, at the offsets `at`
//   COMPUTE(x, lane)   the result for one lane of them
//   STORE(x, at)       writes the side results of all lanes

// Moves in accesses of up to 16 bytes.
template <typename T, int kCount = kLanes>
struct alignas(sizeof(T) * kCount < 16 ? sizeof(T) * kCount : 16) Pack {
  T lanes[kCount];
};

// The compiler would split an access of narrow elements into several.
template <typename T, int kCount>
auto WordsFor() {
  if constexpr (sizeof(T) < 4 && sizeof(T) * kCount >= 4) {
    return Pack<uint32_t, sizeof(T) * kCount / 4>();
  } else {
    return Pack<T, kCount>();
  }
}

template <int kCount = kLanes, typename T>
Pack<T, kCount> Load(const T* first) {
  const auto words = *reinterpret_cast<const decltype(WordsFor<T, kCount>())*>(first);
  return __builtin_bit_cast(Pack<T, kCount>, words);
}

template <typename T, int kCount>
void Store(T* first, const Pack<T, kCount>& pack) {
  using Words = decltype(WordsFor<T, kCount>());
  *reinterpret_cast<Words*>(first) = __builtin_bit_cast(Words, pack);
}

template <typename T, int kCount>
auto Widen(const Pack<T, kCount>& pack) {
  Pack<decltype(Widen(T())), kCount> wide;
#pragma unroll
  for (int lane = 0; lane < kCount; ++lane) wide.lanes[lane] = Widen(pack.lanes[lane]);
  return wide;
}

template <typename T, typename Wide, int kCount>
Pack<T, kCount> Narrow(const Pack<Wide, kCount>& wide) {
  Pack<T, kCount> pack;
#pragma unroll
  for (int lane = 0; lane < kCount; ++lane) pack.lanes[lane] = Narrow<T>(wide.lanes[lane]);
  return pack;
}

template <typename T>
Pack<T> Splat(T value) {
  Pack<T> pack;
#pragma unroll
  for (int lane = 0; lane < kLanes; ++lane) pack.lanes[lane] = value;
  return pack;
}

struct Offsets {
  Index of[kOperands] = {};
};

// Some loops, innermost first. `count` is the product of their sizes.
struct Axes {
  Index count;
  Index rank;
  Index sizes[kMaxAxes];
  Index strides[kMaxAxes][kOperands];

  // Moves from `at` to the element with this index in the loops. If the rank is given, there is no
  // branch, which would keep each load waiting for the one before.
  template <int kRank = -1>
  Offsets Locate(Index index, Offsets at = {}) const {
    const int loops = kRank < 0 ? rank : kRank;
#pragma unroll
    for (int a = 0; a < kMaxAxes; ++a) {
      if (a >= loops) break;
      Index steps = index;
      if (a + 1 < loops) {
        index /= sizes[a];
        steps -= index * sizes[a];
      }
#pragma unroll
      for (int i = 0; i < kOperands; ++i) at.of[i] += steps * strides[a][i];
    }
    return at;
  }
};

inline Index FirstOfGrid() { return static_cast<Index>(blockIdx.x) * kThreads + threadIdx.x; }
inline Index StepOfGrid() { return static_cast<Index>(gridDim.x) * kThreads; }

// A form that can be guarded begins its parameters with the first, and its body with the second.
#ifdef GUARDED
#define VERDICT const int *called_off,
#define RETURN_IF_CALLED_OFF \
  if (*called_off != 0) return
#else
#define VERDICT
#define RETURN_IF_CALLED_OFF
#endif

#define KERNEL extern "C" __global__ void __launch_bounds__(kThreads) kernel
// Left to itself, the compiler spills registers to fit one more block on a multiprocessor.
#define KERNEL_WITH_BLOCKS(count) \
  extern "C" __global__ void __launch_bounds__(kThreads, count) kernel
