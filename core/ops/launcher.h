// What primitives are made of: new tensors and launches. Autograd sees none of this.
#ifndef CORE_OPS_LAUNCHER_H_
#define CORE_OPS_LAUNCHER_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <variant>

#include "core/ops/expr.h"
#include "core/tensor/launch.h"

namespace tensord {

// A tensor with a dense `layout` in a new storage. The caller must write all of it.
Expr Allocate(Context& context, Device& device, DType dtype, Layout layout);
Expr Allocate(Context& context, Device& device, DType dtype, const Dims& shape);

// Builds a launch that writes `output`.
class Launcher {
 public:
  explicit Launcher(const Expr& output) : Launcher(output, output->layout()) {}
  // The kernel sees the output's storage through `layout`.
  Launcher(const Expr& output, const Layout& layout);

  // Adds an input, and returns its index.
  int Read(const Tensor& input, const Layout& layout);

  // Adds an input that a tuned op does without.
  void ReadNothing();

  // Adds an input of which the kernel needs nothing but that it has not failed. For a map, this
  // comes before the program.
  void After(const Tensor& input);

  // Adds a further output.
  void Write(const Expr& output);

  // These add to the program of a map. `Load` takes numbers too, and broadcasts.
  MapProgram& program() { return std::get<MapKernel>(launch_.task.kernel).program; }
  Register Load(const Tensor& input, DType dtype);
  // Each element's position under `layout`, which has the shape of the output.
  Register Position(const Layout& layout);

  // Each submits the launch, unless it has no elements. The first two run the program.
  void Map();
  void Reduce(Opcode combine, DimMask reduced);
  void Run(Kernel kernel);
  // For the kernels that the device may want scratch memory for, or may lack.
  absl::Status RunWithScratch(Kernel kernel);
  absl::Status RunPlan(std::shared_ptr<const KernelPlan> plan);

  void SetRequirementError(absl::Status requirement_error) {
    launch_.requirement_error = std::move(requirement_error);
  }

 private:
  absl::Status AddScratch(int64_t bytes);

  Context& context_;
  const VmapDims
      vmap_dims_;  // The output's hidden dimensions, which all operands get as their first.
  Launch launch_;
};

// Copies `source`, broadcast and cast, to where `layout` lies in the storage of `destination`.
void CopyInto(const Expr& destination, const Layout& layout, const Tensor& source);

// A contiguous copy.
Expr Packed(const Expr& x, std::optional<DType> dtype = {});

// `x` itself if it is contiguous and has that dtype, or else a copy that is and does.
Expr AsRows(const Expr& x, DType dtype);

}  // namespace tensord

#endif  // CORE_OPS_LAUNCHER_H_
