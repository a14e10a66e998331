// Two emulated GPUs: their memory, their streams, and the rules that a program must keep.
//
// Work is queued, and runs only when the program waits or polls, in a seeded random order among the
// streams. Whether two accesses are ordered is decided with vector clocks, so a missing wait is
// caught however the work happens to run. A broken rule is printed and becomes a sticky error.
#ifndef TESTS_EMULATOR_MACHINE_H_
#define TESTS_EMULATOR_MACHINE_H_

#include <cuda.h>

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <random>
#include <string>
#include <vector>

namespace emulator {

inline constexpr int kDevices = 2;

// The number in the variable TENSORD_EMULATE_<name>.
int64_t Setting(const char* name, int64_t fallback = 0);

// For each stream, how much of its work is known to come first.
using Clock = std::vector<uint64_t>;

// Some bytes of device memory that a step reads or writes.
struct Use {
  uintptr_t address;
  int64_t bytes;
  bool writes;
  int device;  // Where they must be.
  bool is_workspace = false;
};

// Work as the program hands it over. `admit`, if set, is called each time that it is queued.
struct Work {
  std::string name;  // For the trace.
  std::vector<Use> uses;
  std::function<void()> run;
  std::function<CUresult()> admit;
  std::function<bool()> is_ready;  // If set, it is polled in its turn, and holds the stream up.
};

struct Stream {
  struct Step {
    std::function<void()> run;
    Clock after;
    std::function<bool()> is_ready;
  };

  size_t id;
  int device;
  Clock clock;
  uint64_t done = 0;
  bool has_kernels = false;
  std::deque<Step> queue;
  std::optional<std::vector<Work>> captured;  // While it is being captured, work goes here.
};

class Machine {
 public:
  // Runs `body` as one call of the API, unless a sticky error has spoiled the context.
  static CUresult Call(const std::function<CUresult(Machine&)>& body);

  // The device of the calling thread's context, or -1.
  static int& Current();

  // Device addresses are not valid on the host, so that touching one there crashes.
  static char* OnHost(uintptr_t address);

  int64_t memory_bytes() const { return memory_bytes_; }
  int64_t free_bytes(int device) const { return memory_bytes_ - used_[device]; }
  CUresult Allocate(Stream& stream, int64_t bytes, CUdeviceptr& address);
  CUresult Free(Stream& stream, uintptr_t address);
  void* AllocatePinned(int64_t bytes);
  bool IsPinned(const void* data, int64_t bytes) const;

  Stream* NewStream();
  CUresult Enqueue(Stream& stream, Work work);
  void Order(Stream& stream, const Clock& after);
  // Returns whether everything in `clock` has run. If not `wait`, only a little more work is done.
  // Waiting for other ranks lets other threads in.
  bool Reach(const Clock& clock, bool wait);

  // Whether these bytes are in one allocation.
  bool IsAllocated(uintptr_t address, int64_t bytes) const;

  CUresult Violation(const std::string& rule);
  void Fail(CUresult sticky) { sticky_ = sticky_ == CUDA_SUCCESS ? sticky : sticky_; }

 private:
  struct Accesses {
    Clock written, read;
  };

  // The daemon may cut a large buffer into blocks for different streams, so that has clocks for
  // each granule. An access by a kernel counts for the granule that its pointer is in.
  struct Buffer {
    int device;
    int64_t bytes;
    std::shared_ptr<char> memory;  // With a guard band at each end.
    int64_t granule;
    std::vector<Accesses> accesses;
  };

  // Returns the rule that it breaks, if any.
  static const char* Note(const Use& use, int64_t offset, const Stream& stream, Buffer& buffer);
  bool HasRun(const Clock& clock) const;
  bool RunOne();

  std::mutex mutex_;
  std::mt19937_64 random_{static_cast<uint64_t>(Setting("SEED"))};
  const int64_t memory_bytes_ = Setting("MIB", 4096) << 20;
  const int64_t fail_every_ = Setting("OUT_OF_MEMORY_EVERY");
  int64_t allocations_ = 0;
  int64_t used_[kDevices] = {Setting("TAKEN_MIB") << 20, Setting("TAKEN_MIB") << 20};
  CUresult sticky_ = CUDA_SUCCESS;
  Clock host_;  // What the host has waited for.
  std::deque<Stream> streams_;
  std::map<uintptr_t, Buffer> buffers_;
  std::map<const char*, int64_t> pinned_;
};

}  // namespace emulator

#endif  // TESTS_EMULATOR_MACHINE_H_
