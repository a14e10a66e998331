#ifndef CORE_CPU_CONVOLUTION_H_
#define CORE_CPU_CONVOLUTION_H_

#include <memory>
#include <string>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "absl/synchronization/mutex.h"
#include "core/device/convolution.h"

namespace tensord::cpu {

// Keeps the plans that it has made. Thread-safe.
class ConvolutionPlanner {
 public:
  explicit ConvolutionPlanner(int threads) : threads_(threads) {}

  // See Device::PlanFor.
  std::shared_ptr<const ConvolutionPlan> PlanFor(const Convolution& convolution);

 private:
  const int threads_;
  absl::Mutex mutex_;
  absl::flat_hash_map<std::string, std::shared_ptr<const ConvolutionPlan>> plans_
      ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensord::cpu

#endif  // CORE_CPU_CONVOLUTION_H_
