// A probe is a little work that reaches one kernel form or library route.
#ifndef CORE_VERIFY_PROBE_H_
#define CORE_VERIFY_PROBE_H_

#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "core/device/route.h"
#include "core/verify/lab.h"

namespace tensord::verify {

struct Trial {
  Exprs inputs;
  std::function<Exprs(const Exprs& inputs)> run;
  double flops = 0;
  // Takes from a result what is not determined, such as the signs of eigenvectors.
  std::function<Expr(const Expr&)> normalized;
};

struct Probe {
  std::string name;
  DType dtype;  // It sets the tolerance.
  std::function<Trial(const Lab&, DType)> prepare;
  bool is_timed = false;
  bool is_program = false;  // It is run often enough to be launched as a graph.
};

// Our own kernels, cuBLAS, cuSOLVER and cuFFT.
std::vector<Probe> KernelProbes();
// One of those, whose speed tells how large a test the device can take.
Probe PilotProbe();
Probe ProbeOf(const Route& route);

struct Finding {
  absl::Status status;  // DataLoss if the results differ by more than rounding explains.
  double error = 0;     // The largest in any result, as a share of that result's largest element.
};

// Runs it on both devices, in a scheduler of its own.
Finding Compare(const Probe& probe, Device& host, Device& device);

struct Speed {
  double bytes_per_second;  // Each input and result counts once.
  double flops_per_second;
};

// With its large sizes, or else with those that Compare uses.
absl::StatusOr<Speed> Time(const Probe& probe, Device& host, Device& device, bool is_large);

}  // namespace tensord::verify

#endif  // CORE_VERIFY_PROBE_H_
