#ifndef CORE_DEVICE_STREAM_H_
#define CORE_DEVICE_STREAM_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "core/device/task.h"

namespace tensord {

class Sequence;
struct SequenceStep;
class Stream;

// A point in a stream's work. The default one has always been reached.
struct Event {
  Stream* stream = nullptr;
  uint64_t ticket = 0;

  bool Reached() const;
  void Await() const;
};

using Events = absl::InlinedVector<Event, 2>;

// Does work on a device in the background, as if in the order given. One thread at a time may add
// work, which blocks while too much is queued. Any thread may call the other methods.
class Stream {
 public:
  // Waits for the work that has started.
  virtual ~Stream() = default;

  // `awaited` says that the caller will next wait for the task, so it may as well be run right
  // here.
  virtual Event Run(Task&& task, bool awaited) = 0;
  // Like Run, for tasks that are likely to come again in the same order. The stream may hold them
  // back, to start them as one, so call EndCollection before anything waits for them.
  virtual Event Collect(Task&& task) { return Run(std::move(task), /*awaited=*/false); }
  virtual void EndCollection() {}
  // Prepares tasks that will run many times. By default, each run collects them.
  virtual std::shared_ptr<Sequence> NewSequence(std::vector<SequenceStep>&& steps);
  virtual Event Upload(std::string bytes, std::byte* destination) = 0;
  // `destination` must stay valid until the event is reached.
  virtual Event Download(const std::byte* source, absl::Span<char> destination) = 0;
  // Holds back later work until `event`, of another stream, is reached.
  virtual void WaitFor(Event event) = 0;

  // A Fault that this stream's kernels can write. It may be read once their event is reached.
  virtual std::shared_ptr<Fault> NewFault() = 0;

  virtual bool Reached(uint64_t ticket) = 0;
  // The last ticket up to which Cancel can no longer affect the work.
  virtual uint64_t LastCommitted() = 0;
  virtual void Await(uint64_t ticket) = 0;
  // Whether all the work added so far has finished.
  virtual bool IsIdle() = 0;
  // Waits for that.
  virtual void Drain() = 0;

  // Skips all work from now on, and cuts short what is running. Events are still reached.
  virtual void Cancel() = 0;
  // Undoes that, once the stream has drained.
  virtual void Resume() = 0;

  // Not OK once some work could not be done. Events are still reached, but no result can be
  // trusted.
  virtual absl::Status health() const { return absl::OkStatus(); }
};

inline bool Event::Reached() const { return stream == nullptr || stream->Reached(ticket); }

inline void Event::Await() const {
  if (stream != nullptr) stream->Await(ticket);
}

}  // namespace tensord

#endif  // CORE_DEVICE_STREAM_H_
