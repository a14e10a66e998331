// The variant has defined Index, Result, kOperands, kMaxAxes and kLanes. The last operand is the
// output. For a program it has also defined these macros:
//
//   PARAMETERS      the inputs and constants, with a final comma
//   LOAD(at)        reads kLanes elements of each input, at the offsets `at`
//   COMPUTE(lane)   the result for one of them
//   STORE(at)       writes the side results of all lanes

// Moves as one access of up to 16 bytes.
template <typename T>
struct alignas(sizeof(T) * kLanes) Pack {
  T lanes[kLanes];
};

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

  // Moves from `at` to the element with this index in the loops.
  Offsets Locate(Index index, Offsets at = {}) const {
#pragma unroll
    for (int a = 0; a < kMaxAxes; ++a) {
      if (a >= rank) break;
      Index steps = index;
      if (a + 1 < rank) {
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

#define KERNEL extern "C" __global__ void __launch_bounds__(kThreads) kernel
