// The start of every kernel. The headers of core/types that it needs come next, then what
// source.cc writes for the variant, then floats.cuh, common.cuh and the kernel itself.
#include "ptx.cuh"

using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned int;
using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long long;
using uint64_t = unsigned long long;

template <int kMantissa>
struct Float8 {
  uint8_t bits;
};

struct Float16 {
  uint16_t bits;
};

struct BFloat16 {
  uint16_t bits;
};

struct Fault {
  int64_t raised, index;
};

constexpr int kThreads = 256, kWarp = 32;

template <typename T>
constexpr bool kIsComplex = requires(T z) { z.im; };
