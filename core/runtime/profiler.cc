#include "core/runtime/profiler.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/container/flat_hash_map.h"

namespace tensord {
namespace {

// All the spans must fit in one reply.
constexpr size_t kMaxBytes = 1 << 20;
constexpr size_t kBytesBesideNames = 20;

int64_t Now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

Event ReadClock(Stream& stream, int64_t& into) {
  return stream.Run({.kernel = ClockKernel{},
                     .outputs = {{{DType::kInt64}, reinterpret_cast<std::byte*>(&into)}}},
                    false);
}

}  // namespace

Profiler::Profiler() : origin_(Now()) {}

Event Profiler::Time(std::string name, std::string stream_name, Stream& stream,
                     absl::FunctionRef<Event()> work) {
  name_bytes_ += name.size() + stream_name.size() + kBytesBesideNames;
  if (name_bytes_ > kMaxBytes) {
    ++missed_;
    return work();
  }
  Fault& clocks =
      *timed_
           .emplace_back(
               Timed{{std::move(name), std::move(stream_name), Now() - origin_}, stream.NewFault()})
           .clocks;
  ReadClock(stream, clocks.raised);
  const Event done = work();
  ReadClock(stream, clocks.index);
  return done;
}

// Each device's clock has its own origin. It is aligned with the host's by the rule that no work
// starts before it is submitted.
std::vector<Profiler::Span> Profiler::Finish() const {
  absl::flat_hash_map<std::string, int64_t> shifts;
  for (const auto& [span, clocks] : timed_) {
    int64_t& shift = shifts.try_emplace(span.stream, INT64_MIN).first->second;
    shift = std::max(shift, span.start - clocks->raised);
  }
  std::vector<Span> spans;
  spans.reserve(timed_.size());
  for (const auto& [span, clocks] : timed_)
    spans.push_back({span.name, span.stream, clocks->raised + shifts[span.stream],
                     clocks->index + shifts[span.stream]});
  return spans;
}

}  // namespace tensord
