// Writes the CUDA C++ of a kernel. The fixed parts are in kernels/.
#ifndef CORE_CUDA_CODEGEN_SOURCE_H_
#define CORE_CUDA_CODEGEN_SOURCE_H_

#include <cstdint>
#include <string>

#include "absl/container/inlined_vector.h"
#include "core/device/map_program.h"
#include "core/types/dtype.h"

namespace tensord::cuda {

// In every block.
inline constexpr int kThreads = 256;

// Each is the file of its name in kernels/, but that gather and scatter share indexed.cuh.
enum class Form : uint8_t {
  kMap,
  kTranspose,
  kReduce,
  kGather,
  kScatter,
  kScan,
  kSort,
  kSelect,
  kSoftmax,
  kCrossEntropy,
  kCrossEntropyBackward,
  kNorm,
  kNormBackward,
  kNormParameters,
  kVectorProduct,
  kDequantize,
  kAttentionDecode,
  kAttentionMerge,
  kPivots,
  kFormQ,
  kRelayFaults,
  kVerdict,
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

// A type and a constant that a form's file leaves to the variant. Variants of one form give the
// same names, in the same order.
struct TypeAlias {
  const char* name;
  DType dtype;
};

struct Setting {
  const char* name;
  int value;
};

// All that a kernel's source depends on. Sizes, strides and constants are passed when it runs.
struct Variant {
  Form form;
  DType dtype;  // Of the output.
  bool wide_index = false;
  uint8_t max_axes = 4;
  uint8_t lanes = 1;
  Opcode combine = Opcode::kLoad;  // That stands for none.
  MapProgram program;
  absl::InlinedVector<Access, 4> inputs;
  absl::InlinedVector<TypeAlias, 4> types;
  absl::InlinedVector<Setting, 3> settings;
  bool is_guarded = false;  // Whether its first argument is the verdict on its task.
};

// Equal for variants with the same source, and much cheaper to make.
std::string KeyOf(const Variant& variant);

// Of the kernel's function, as profilers show it.
std::string NameOf(Form form);

std::string SourceOf(const Variant& variant);

}  // namespace tensord::cuda

#endif  // CORE_CUDA_CODEGEN_SOURCE_H_
