#include "core/cpu/heap.h"

#include <gperftools/malloc_extension.h>

#include <cstddef>

#include "absl/base/config.h"

namespace tensord::cpu {

#if defined(ABSL_HAVE_ADDRESS_SANITIZER) || defined(ABSL_HAVE_THREAD_SANITIZER)

int64_t HeapBytes() { return 0; }
void TrimHeap(int64_t /*slack*/) {}

#else

namespace {

// The heap is locked during each step.
constexpr int64_t kStepBytes = 4 << 20;

int64_t Property(const char* name) {
  size_t value = 0;
  MallocExtension::instance()->GetNumericProperty(name, &value);
  return static_cast<int64_t>(value);
}

}  // namespace

int64_t HeapBytes() {
  return Property("generic.heap_size") - Property("tcmalloc.pageheap_unmapped_bytes");
}

void TrimHeap(int64_t slack) {
  const int64_t free = Property("tcmalloc.pageheap_free_bytes");
  for (int64_t done = 0; free > slack && done < free; done += kStepBytes)
    MallocExtension::instance()->ReleaseToSystem(kStepBytes);
}

#endif

}  // namespace tensord::cpu
