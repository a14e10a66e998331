#include "tests/emulator/trace.h"

#include <cinttypes>
#include <cstdio>

namespace emulator {
namespace {

constexpr int64_t kSectorBytes = 32;

Trace* current = nullptr;

}  // namespace

bool Trace::IsOn() {
  static const bool is_on = Setting("TRACE") != 0;
  return is_on;
}

void Trace::Say(const char* text) {
  if (IsOn()) std::fprintf(stderr, "emulated GPU: %s\n", text);
}

void Trace::Watch(const char* address, long bytes, bool writes) {
  for (Watched& buffer : current->watched_) {
    const int64_t offset = address - buffer.start;
    if (offset < -kGuardBytes || offset >= buffer.bytes + kGuardBytes) continue;
    if (offset < 0 || offset + bytes > buffer.bytes) {
      current->has_strayed_ = true;
      return;
    }
    for (int64_t sector = offset / kSectorBytes; sector * kSectorBytes < offset + bytes; ++sector) {
      current->moved_ += buffer.sectors[writes][sector] ? 0 : kSectorBytes;
      buffer.sectors[writes][sector] = true;
    }
    return;
  }
}

Trace::Trace(const std::vector<Buffer>& buffers) {
  current = this;
  for (size_t i = 0; IsOn() && i < buffers.size(); ++i) {
    const std::vector<bool> none(buffers[i].bytes / kSectorBytes + 1);
    watched_.push_back({buffers[i].memory.get() + kGuardBytes, buffers[i].bytes, {none, none}});
  }
}

Trace::~Trace() { current = nullptr; }

void Trace::Log(const Work& work) const {
  if (!IsOn() || work.name.empty()) return;
  int64_t bytes = moved_;
  for (const Use& use : work.uses) bytes += moved_ > 0 || use.is_workspace ? 0 : use.bytes;
  std::fprintf(stderr, "emulated GPU: ran %s, %" PRId64 " bytes\n", work.name.c_str(), bytes);
}

}  // namespace emulator
