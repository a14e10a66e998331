#include "tests/emulator/machine.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <utility>

#include "tests/emulator/trace.h"

namespace emulator {
namespace {

constexpr uintptr_t kDeviceBit = uintptr_t{1} << 60;
constexpr int64_t kGuardBytes = Trace::kGuardBytes;
// As in core/device/segment_pool.h.
constexpr int64_t kGranule = 32 << 10, kMinBytesToCut = 8 * kGranule;
constexpr char kUnwritten = -1;  // NaN, as a float of any size.
constexpr size_t kMaxBacklog = 200;

void Merge(Clock& clock, const Clock& other) {
  clock.resize(std::max(clock.size(), other.size()));
  for (size_t i = 0; i < other.size(); ++i) clock[i] = std::max(clock[i], other[i]);
}

bool Covers(const Clock& clock, const Clock& earlier) {
  for (size_t i = 0; i < earlier.size(); ++i) {
    if (earlier[i] > (i < clock.size() ? clock[i] : 0)) return false;
  }
  return true;
}

bool GuardsAreIntact(const char* memory, int64_t bytes) {
  return std::count(memory, memory + kGuardBytes, kUnwritten) == kGuardBytes &&
         std::count(memory + kGuardBytes + bytes, memory + 2 * kGuardBytes + bytes, kUnwritten) ==
             kGuardBytes;
}

}  // namespace

int64_t Setting(const char* name, int64_t fallback) {
  const char* text = std::getenv((std::string("TENSORD_EMULATE_") + name).c_str());
  return text != nullptr ? std::strtoll(text, nullptr, 10) : fallback;
}

CUresult Machine::Call(const std::function<CUresult(Machine&)>& body) {
  static Machine& machine = *new Machine;
  const std::lock_guard lock(machine.mutex_);
  const CUresult result = machine.sticky_ == CUDA_SUCCESS ? body(machine) : machine.sticky_;
  return machine.sticky_ == CUDA_SUCCESS ? result : machine.sticky_;
}

int& Machine::Current() {
  thread_local int device = -1;
  return device;
}

char* Machine::OnHost(uintptr_t address) { return reinterpret_cast<char*>(address & ~kDeviceBit); }

CUresult Machine::Allocate(Stream& stream, int64_t bytes, CUdeviceptr& address) {
  // The small allocations are the ones for tensors in the test that asks for failures.
  const bool injected = fail_every_ > 0 && bytes < 1 << 20 && ++allocations_ % fail_every_ == 0;
  if (injected || bytes > memory_bytes_ - used_[stream.device]) return CUDA_ERROR_OUT_OF_MEMORY;
  used_[stream.device] += bytes;
  const int64_t padded = (bytes + 3 * kGuardBytes - 1) / kGuardBytes * kGuardBytes;
  const std::shared_ptr<char> memory(static_cast<char*>(std::aligned_alloc(kGuardBytes, padded)),
                                     std::free);
  std::memset(memory.get(), kUnwritten, padded);
  address = reinterpret_cast<uintptr_t>(memory.get() + kGuardBytes) | kDeviceBit;
  const int64_t granule = bytes >= kMinBytesToCut ? kGranule : bytes;
  buffers_[address] = {stream.device, bytes, memory, granule,
                       std::vector<Accesses>((bytes + granule - 1) / granule)};
  // The memory is ready only in stream order.
  return Enqueue(stream, {"", {{address, bytes, true, stream.device}}, [] {}});
}

CUresult Machine::Free(Stream& stream, uintptr_t address) {
  const auto buffer = buffers_.find(address);
  if (buffer == buffers_.end()) return Violation("memory is freed that is not allocated");
  const CUresult result =
      Enqueue(stream, {"", {{address, buffer->second.bytes, true, stream.device}}, [] {}});
  used_[stream.device] -= buffer->second.bytes;
  buffers_.erase(buffer);
  return result;
}

void* Machine::AllocatePinned(int64_t bytes) {
  return const_cast<char*>(pinned_.emplace(new char[bytes], bytes).first->first);
}

bool Machine::IsPinned(const void* data, int64_t bytes) const {
  const char* start = static_cast<const char*>(data);
  const auto after = pinned_.upper_bound(start);
  return after != pinned_.begin() &&
         start + bytes <= std::prev(after)->first + std::prev(after)->second;
}

Stream* Machine::NewStream() {
  return &streams_.emplace_back(Stream{streams_.size(), Current(), Clock(streams_.size() + 1)});
}

CUresult Machine::Enqueue(Stream& stream, Work work) {
  if (stream.device != Current()) return Violation("a stream is used outside its context");
  if (stream.captured) {
    stream.captured->push_back(std::move(work));
    return CUDA_SUCCESS;
  }
  if (work.admit && work.admit() != CUDA_SUCCESS) return sticky_;
  Merge(stream.clock, host_);
  ++stream.clock[stream.id];
  std::vector<Trace::Buffer> touched;
  for (const Use& use : work.uses) {
    if (!IsAllocated(use.address, use.bytes))
      return Violation("an access is outside any allocation, or after its memory was freed");
    auto& [start, buffer] = *std::prev(buffers_.upper_bound(use.address));
    if (const char* rule = Note(use, use.address - start, stream, buffer)) return Violation(rule);
    touched.push_back({buffer.memory, buffer.bytes});
  }
  std::function<bool()> is_ready = std::move(work.is_ready);
  stream.queue.push_back({[this, touched = std::move(touched), work = std::move(work)] {
                            Trace trace(touched);
                            work.run();
                            if (trace.has_strayed())
                              Violation("a kernel reached outside its buffer");
                            trace.Log(work);
                            for (const auto& [memory, bytes] : touched) {
                              if (!GuardsAreIntact(memory.get(), bytes))
                                Violation("a kernel wrote outside its buffer");
                            }
                          },
                          {},
                          std::move(is_ready)});
  while (stream.queue.size() > kMaxBacklog && RunOne()) {
  }
  return CUDA_SUCCESS;
}

const char* Machine::Note(const Use& use, int64_t offset, const Stream& stream, Buffer& buffer) {
  if (buffer.device != use.device) return "memory is used as if it were on another device";
  for (int64_t g = offset / buffer.granule; g * buffer.granule < offset + use.bytes; ++g) {
    auto& [written, read] = buffer.accesses[g];
    if (!Covers(stream.clock, written)) return "an access is not ordered after an earlier write";
    if (use.writes && !Covers(stream.clock, read))
      return "a write is not ordered after an earlier read";
    Clock& own = use.writes ? written : read;
    own.resize(std::max(own.size(), stream.id + 1));
    own[stream.id] = stream.clock[stream.id];
  }
  return nullptr;
}

bool Machine::IsAllocated(uintptr_t address, int64_t bytes) const {
  const auto after = buffers_.upper_bound(address);
  return after != buffers_.begin() &&
         address + bytes <= std::prev(after)->first + std::prev(after)->second.bytes;
}

void Machine::Order(Stream& stream, const Clock& after) {
  Merge(stream.clock, after);
  ++stream.clock[stream.id];
  stream.queue.push_back({[] {}, after});
}

bool Machine::Reach(const Clock& clock, bool wait) {
  for (int steps = random_() % 3; (wait || steps > 0) && !HasRun(clock) && RunOne(); --steps) {
  }
  while (wait && !HasRun(clock) && sticky_ == CUDA_SUCCESS) {
    if (RunOne()) continue;
    mutex_.unlock();
    std::this_thread::sleep_for(std::chrono::microseconds(100));
    mutex_.lock();
  }
  if (!HasRun(clock)) return false;
  Merge(host_, clock);
  return true;
}

CUresult Machine::Violation(const std::string& rule) {
  std::fprintf(stderr, "emulated GPU: %s\n", rule.c_str());
  Fail(CUDA_ERROR_ILLEGAL_ADDRESS);
  return sticky_;
}

bool Machine::HasRun(const Clock& clock) const {
  for (size_t i = 0; i < clock.size(); ++i) {
    if (streams_[i].done < clock[i]) return false;
  }
  return true;
}

bool Machine::RunOne() {
  std::vector<Stream*> ready;
  for (Stream& stream : streams_) {
    if (stream.queue.empty() || !HasRun(stream.queue.front().after)) continue;
    std::function<bool()>& is_ready = stream.queue.front().is_ready;
    if (is_ready && is_ready()) is_ready = nullptr;
    if (!is_ready) ready.push_back(&stream);
  }
  if (ready.empty() || sticky_ != CUDA_SUCCESS) return false;
  Stream& stream = *ready[random_() % ready.size()];
  stream.queue.front().run();
  stream.queue.pop_front();
  ++stream.done;
  return true;
}

}  // namespace emulator
