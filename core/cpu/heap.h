// The process's heap, which is tcmalloc's. Under a sanitizer, which brings its own, it reads as
// empty.
#ifndef CORE_CPU_HEAP_H_
#define CORE_CPU_HEAP_H_

#include <cstdint>

namespace tensord::cpu {

// What it holds of the system's memory, in use or not.
int64_t HeapBytes();
// Gives its free pages back to the system, if they come to more than `slack`.
void TrimHeap(int64_t slack = 0);

}  // namespace tensord::cpu

#endif  // CORE_CPU_HEAP_H_
