// What NVRTC and "ptx.cuh" give a kernel, for the host's compiler. abi.h comes before this.
#define __CUDACC_RTC__
#define __global__
#define __launch_bounds__(...)
#define __shared__ static

extern "C" __attribute__((visibility("default"))) emulator::Abi emulated;
#define threadIdx emulated.thread
#define blockIdx emulated.block
#define gridDim emulated.grid

#define UNARY(name)                                             \
  inline float name(float x) { return __builtin_##name##f(x); } \
  inline double name(double x) { return __builtin_##name(x); }
#define BINARY(name)                                                        \
  inline float name(float x, float y) { return __builtin_##name##f(x, y); } \
  inline double name(double x, double y) { return __builtin_##name(x, y); }
// clang-format off
UNARY(fabs) UNARY(floor) UNARY(ceil) UNARY(rint) UNARY(trunc) UNARY(sqrt) UNARY(exp) UNARY(expm1)
UNARY(log) UNARY(log1p) UNARY(sin) UNARY(cos) UNARY(tan) UNARY(tanh) UNARY(erf)
UNARY(log2) UNARY(log10) UNARY(asin) UNARY(acos) UNARY(atan) UNARY(sinh) UNARY(cosh) UNARY(asinh)
UNARY(acosh) UNARY(atanh) UNARY(erfc) UNARY(lgamma)
BINARY(fmod) BINARY(pow) BINARY(copysign) BINARY(atan2) BINARY(hypot) BINARY(nextafter) BINARY(fmax)
BINARY(fmin)

inline float fmaf(float a, float b, float c) { return __builtin_fmaf(a, b, c); }

extern "C" double jn(int order, double x);
extern "C" double yn(int order, double x);
inline float __int_as_float(int bits) { return __builtin_bit_cast(float, bits); }
// clang-format on
inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline float HalfToFloat(unsigned short bits) { return __builtin_bit_cast(_Float16, bits); }
inline unsigned short FloatToHalf(float x) {
  return __builtin_bit_cast(unsigned short, static_cast<_Float16>(x));
}

extern "C" int clock_gettime(int clock, long long* time);
inline long long Nanoseconds() {
  long long time[2];
  clock_gettime(/*CLOCK_MONOTONIC*/ 1, time);
  return time[0] * 1000000000 + time[1];
}

template <typename T>
T atomicAdd(T* sum, T x) {
  const T before = *sum;
  *sum += x;
  return before;
}

template <typename T>
T atomicCAS(T* place, T expected, T wanted) {
  const T seen = *place;
  if (seen == expected) *place = wanted;
  return seen;
}

inline void __syncthreads() { emulated.pause(emulator::Pause::kBlock); }

template <typename T>
T __shfl_xor_sync(unsigned mask, T value, int distance) {
  static T offered[1024];
  if (mask != 0xFFFFFFFF || distance >= 32) __builtin_trap();
  offered[threadIdx.x] = value;
  emulated.pause(emulator::Pause::kWarp);
  value = offered[threadIdx.x ^ distance];
  emulated.pause(emulator::Pause::kWarp);
  return value;
}

// With tracing, the compiler calls these before each access.
#define WATCH(name, size, writes, ...)                                          \
  extern "C" __attribute__((no_sanitize_address)) void __asan_##name##_noabort( \
      const char* address __VA_OPT__(, ) __VA_ARGS__) {                         \
    emulated.watch(address, size, writes);                                      \
  }
#define WATCH_BOTH(size) WATCH(load##size, size, false) WATCH(store##size, size, true)
// clang-format off
WATCH_BOTH(1) WATCH_BOTH(2) WATCH_BOTH(4) WATCH_BOTH(8) WATCH_BOTH(16)
WATCH(loadN, bytes, false, long bytes) WATCH(storeN, bytes, true, long bytes)
extern "C" void __asan_handle_no_return() {}
// clang-format on

namespace emulator {

template <typename T>
constexpr Role kRoleOf = Role::kValue;
template <typename T>
constexpr Role kRoleOf<T*> = Role::kOutput;
template <typename T>
constexpr Role kRoleOf<const T*> = Role::kInput;

template <auto kernel>
struct Entry;

template <typename... Types, void (*kernel)(Types...)>
struct Entry<kernel> {
  static constexpr Parameter kParameters[] = {{sizeof(Types), kRoleOf<Types>}..., {}};

  // Braces make the arguments be taken in order.
  struct Call {
    Call(Types... values) { kernel(values...); }
  };
  static void RunThread(void** arguments) { Call{*static_cast<Types*>(*arguments++)...}; }
};

}  // namespace emulator

// This goes after the kernel.
#define EXPORT_KERNEL                                             \
  emulator::Abi emulated = {emulator::Entry<kernel>::kParameters, \
                            emulator::Entry<kernel>::RunThread};
