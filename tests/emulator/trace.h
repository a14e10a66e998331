#ifndef TESTS_EMULATOR_TRACE_H_
#define TESTS_EMULATOR_TRACE_H_

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "tests/emulator/machine.h"

namespace emulator {

// With TENSORD_EMULATE_TRACE, logs each launch with the bytes that it moves, and notices a read
// just outside a buffer. One of these lives while a launch runs.
//
// A kernel's accesses are watched, and count in sectors of 32 bytes. Each sector counts once as
// read and once as written, as with a cache that holds it all. A library moves just its operands.
class Trace {
 public:
  static constexpr int64_t kGuardBytes = 256;

  struct Buffer {
    std::shared_ptr<char> memory;  // With a guard band at each end.
    int64_t bytes;
  };

  static bool IsOn();
  static void Say(const char* text);
  static void Watch(const char* address, long bytes, bool writes);

  explicit Trace(const std::vector<Buffer>& buffers);
  ~Trace();

  bool has_strayed() const { return has_strayed_; }
  void Log(const Work& work) const;

 private:
  struct Watched {
    const char* start;
    int64_t bytes;
    std::array<std::vector<bool>, 2> sectors;  // Those read, and those written.
  };

  std::vector<Watched> watched_;
  int64_t moved_ = 0;
  bool has_strayed_ = false;
};

}  // namespace emulator

#endif  // TESTS_EMULATOR_TRACE_H_
