#include "core/verify/probe.h"

#include <algorithm>
#include <cstring>

#include "absl/time/clock.h"
#include "core/ops/copy/assign.h"
#include "core/ops/copy/placement.h"
#include "core/ops/copy/transfer.h"
#include "core/ops/elementwise/elementwise.h"
#include "core/ops/reduce/reduction.h"

namespace tensord::verify {
namespace {

// A run is first launched as it is, then captured, and then replayed.
constexpr int kRunsOfProgram = 3;
constexpr int kMaxTimedRuns = 20;
constexpr absl::Duration kEnoughTime = absl::Milliseconds(20);

// Several times what rounding gives, and far below what a wrong operand or mask does.
double ToleranceFor(DType dtype) {
  if (dtype == DType::kBFloat16) return 0x1p-5;
  if (dtype == DType::kFloat16) return 0x1p-8;
  return RealOf(dtype) == DType::kFloat32 ? 0x1p-13 : 0x1p-30;
}

absl::StatusOr<double> ReadNumber(const Expr& x) {
  const Expr wide = Cast(x, DType::kFloat64);
  TD_PROPAGATE(wide);
  TD_ASSIGN(const std::string bytes, ReadPiece(wide, 0, 1));
  double value = 0;
  std::memcpy(&value, bytes.data(), sizeof(value));
  return value;
}

int64_t BytesOf(const Exprs& tensors) {
  int64_t bytes = 0;
  for (const Expr& x : tensors) bytes += x.numel() * SizeOf(x.dtype());
  return bytes;
}

class Bench {
 public:
  Bench(Device& host, Device& device) : scheduler_({&host, &device}), context_{scheduler_} {
    context_.grad_enabled = false;
  }

  Lab NewLab(Lab::Role role) {
    context_.generator = {};
    return {context_, *scheduler_.devices()[role != Lab::Role::kReference], role};
  }

  // Dispatches the run while its results are alive, as fusion would otherwise drop it.
  Exprs Run(const Trial& trial, bool as_program = false) {
    scheduler_.Flush();
    const Override<bool> in_program(context_.in_program, as_program);
    Exprs results = trial.run(trial.inputs);
    scheduler_.Flush();
    return results;
  }

  // On the host.
  Exprs ResultsOf(const Probe& probe, Lab::Role role) {
    const Lab lab = NewLab(role);
    const Trial trial = probe.prepare(lab, probe.dtype);
    // A wait for an upload would cut the graph short. Finish reports any failure.
    if (probe.is_program) scheduler_.Drain().IgnoreError();
    for (int i = 1; probe.is_program && i < kRunsOfProgram; ++i) Run(trial, true);
    Exprs results = Run(trial, probe.is_program);
    for (Expr& result : results) {
      result = ToDevice(result, *scheduler_.devices()[0]);
      result = Cast(result, IsComplex(result.dtype()) ? DType::kComplex128 : DType::kFloat64);
      if (trial.normalized) result = trial.normalized(result);
    }
    return results;
  }

  absl::Status Finish() {
    TD_RETURN_IF_ERROR(scheduler_.Drain());
    return scheduler_.TakeLateError();
  }

 private:
  Scheduler scheduler_;
  Context context_;
};

// Probes look into tensors without checking each step, as ops do.
template <typename Body>
auto Checked(Body body) -> decltype(body()) {
  try {
    return body();
  } catch (const Expr::Unchecked& unchecked) {
    return unchecked.error;
  }
}

absl::StatusOr<double> LargestError(const Probe& probe, Device& host, Device& device) {
  Bench bench(host, device);
  const Exprs got = bench.ResultsOf(probe, Lab::Role::kSubject),
              wanted = bench.ResultsOf(probe, Lab::Role::kReference);
  Expr largest = 0.0;
  for (size_t i = 0; i < got.size(); ++i)
    largest = Maximum(Max(Abs(got[i] - wanted[i])) / Max(Abs(wanted[i])), largest);
  TD_ASSIGN(const double error, ReadNumber(largest));
  TD_RETURN_IF_ERROR(bench.Finish());
  return error;
}

}  // namespace

Finding Compare(const Probe& probe, Device& host, Device& device) {
  const absl::StatusOr<double> error = Checked([&] { return LargestError(probe, host, device); });
  if (!error.ok()) return {error.status()};
  if (*error <= ToleranceFor(probe.dtype)) return {absl::OkStatus(), *error};
  return {absl::DataLossError(absl::StrCat("its result differs from the CPU's by ", *error,
                                           " of the largest element")),
          *error};
}

absl::StatusOr<Speed> Time(const Probe& probe, Device& host, Device& device, bool is_large) {
  return Checked([&]() -> absl::StatusOr<Speed> {
    Bench bench(host, device);
    const Lab lab = bench.NewLab(is_large ? Lab::Role::kTimed : Lab::Role::kSubject);
    const Trial trial = probe.prepare(lab, probe.dtype);
    const double bytes = BytesOf(trial.inputs) + BytesOf(bench.Run(trial));
    TD_RETURN_IF_ERROR(bench.Finish());
    auto time_runs = [&](int runs) -> absl::StatusOr<absl::Duration> {
      const absl::Time start = absl::Now();
      for (int i = 0; i < runs; ++i) bench.Run(trial);
      TD_RETURN_IF_ERROR(bench.Finish());
      return (absl::Now() - start) / runs;
    };
    TD_ASSIGN(absl::Duration each, time_runs(1));
    if (const int64_t runs = std::min<int64_t>(kMaxTimedRuns, kEnoughTime / each); runs > 1) {
      TD_ASSIGN(each, time_runs(runs));
    }
    const double seconds = absl::ToDoubleSeconds(each);
    return Speed{bytes / seconds, trial.flops / seconds};
  });
}

}  // namespace tensord::verify
