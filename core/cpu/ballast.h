// LAPACK and KISS FFT take their working memory from the heap, where no quota sees it. So their
// launches have as much scratch memory, as ballast: it is counted, and holds no pages.
#ifndef CORE_CPU_BALLAST_H_
#define CORE_CPU_BALLAST_H_

#include <sys/mman.h>

#include <cstdint>

#include "core/cpu/heap.h"
#include "core/cpu/host_memory.h"
#include "core/device/task.h"

namespace tensord::cpu {

// The scratch memory to ask for. Little needs none.
inline int64_t BallastFor(int64_t heap_bytes) {
  return heap_bytes < HostMemory::kMappedBytes ? 0 : heap_bytes;
}

// Hold one while the library runs.
class Ballast {
 public:
  // The task's last output is its scratch memory, if that is of bytes.
  explicit Ballast(const Task& task) : is_there_(task.outputs.back().dtype == DType::kUInt8) {
    if (is_there_)
      madvise(task.outputs.back().base, task.outputs.back().layout.numel(), MADV_DONTNEED);
  }
  Ballast(const Ballast&) = delete;
  Ballast& operator=(const Ballast&) = delete;
  ~Ballast() {
    if (is_there_) TrimHeap();
  }

 private:
  const bool is_there_;
};

}  // namespace tensord::cpu

#endif  // CORE_CPU_BALLAST_H_
