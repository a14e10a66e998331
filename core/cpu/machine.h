// What the machine is like, and how much of it this process may use.
#ifndef CORE_CPU_MACHINE_H_
#define CORE_CPU_MACHINE_H_

#include <cstdint>
#include <filesystem>
#include <optional>

namespace tensord::cpu {

struct CgroupLimits {
  std::optional<double> cpus;
  std::optional<int64_t> memory_bytes;
};

// The tightest limits of this process's cgroup and its ancestors, for cgroup v1 and v2. /proc and
// /sys are looked for under `root`.
CgroupLimits ReadCgroupLimits(const std::filesystem::path& root = "/");

// The processors that this process may run on, capped by its cgroup's quota.
int UsableCpus();
// The machine's memory, capped by the cgroup's limit.
int64_t UsableMemory();

// Whether a core reaches the L3 cache little faster than memory, as on the Xeons with AVX-512.
bool HasSlowL3();

}  // namespace tensord::cpu

#endif  // CORE_CPU_MACHINE_H_
