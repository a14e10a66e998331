#ifndef CORE_RUNTIME_PROFILER_H_
#define CORE_RUNTIME_PROFILER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/device/stream.h"

namespace tensord {

// Times work on streams, by reading the device's clock before and after it.
class Profiler {
 public:
  struct Span {
    std::string name;
    std::string stream;
    int64_t start, end;  // In nanoseconds since the profiler was made.
  };

  Profiler();

  Event Time(std::string name, std::string stream_name, Stream& stream,
             absl::FunctionRef<Event()> work);
  // The streams must have drained.
  std::vector<Span> Finish() const;
  // How much work came too late to be timed.
  int64_t missed() const { return missed_; }

 private:
  struct Timed {
    Span span;                      // Its start is when the work was handed to the stream.
    std::shared_ptr<Fault> clocks;  // Memory that the stream can write, and the host read.
  };

  const int64_t origin_;
  std::vector<Timed> timed_;
  size_t name_bytes_ = 0;
  int64_t missed_ = 0;
};

}  // namespace tensord

#endif  // CORE_RUNTIME_PROFILER_H_
