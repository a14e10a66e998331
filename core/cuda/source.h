// Writes the CUDA C++ of a kernel. The fixed parts are in kernels/.
#ifndef CORE_CUDA_SOURCE_H_
#define CORE_CUDA_SOURCE_H_

#include <cstdint>
#include <string>

#include "absl/container/inlined_vector.h"
#include "core/device/map_program.h"
#include "core/types/dtype.h"

namespace tensord::cuda {

// In every block.
inline constexpr int kThreads = 256;

enum class Form : uint8_t {
  kMap,
  kTranspose,
  kReduce,
  kSoftmax,
  kLogSoftmax,
  kGather,
  kScatter,
  kScan,
  kSort,
  kPivots,
  kClock
};

// How a program's kernel gets at an input.
enum class Access : uint8_t {
  kPack,      // A pack of adjacent elements, or with one lane, any element.
  kSplat,     // One element for all lanes.
  kStaged,    // Through shared memory.
  kPosition,  // It has no memory.
  kStore,     // It is not an input, but takes one of the program's side results.
};

// All that a kernel's source depends on. Sizes, strides and constants are passed when it runs.
struct Variant {
  Form form;
  DType dtype;  // Of the output.
  bool wide_index = false;
  uint8_t max_axes = 4;
  uint8_t lanes = 1;
  uint8_t held = 0;                // See kernels/softmax.cuh.
  Opcode combine = Opcode::kLoad;  // That stands for none.
  MapProgram program;
  absl::InlinedVector<Access, 4> inputs;
};

// Equal for variants with the same source, and much cheaper to make.
std::string KeyOf(const Variant& variant);

// It defines a function named `kernel`.
std::string SourceOf(const Variant& variant);

}  // namespace tensord::cuda

#endif  // CORE_CUDA_SOURCE_H_
