#ifndef TESTS_EMULATOR_HOST_KERNEL_H_
#define TESTS_EMULATOR_HOST_KERNEL_H_

#include <optional>
#include <random>
#include <string>

#include "tests/emulator/abi.h"

namespace emulator {

// A CUDA kernel's own source, compiled for the host.
class HostKernel {
 public:
  // Uses the compiler $TENSORD_EMULATE_CXX, and keeps its output in $TENSORD_EMULATE_CACHE.
  static std::optional<HostKernel> Compile(std::string source);

  const Parameter* parameters() const { return abi_->parameters; }

  // Runs the blocks one by one. A block's warps run in a random order, each as far as its barriers
  // let it. Returns false if threads disagree about a barrier or a shuffle. Not thread-safe.
  bool Run(Coordinates grid, unsigned threads, void** arguments, std::mt19937& random) const;

 private:
  HostKernel(Abi* abi, bool cooperates) : abi_(abi), cooperates_(cooperates) {}

  Abi* abi_;
  bool cooperates_;  // Whether its threads ever wait for each other.
};

}  // namespace emulator

#endif  // TESTS_EMULATOR_HOST_KERNEL_H_
