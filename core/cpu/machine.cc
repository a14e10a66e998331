#include "core/cpu/machine.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_split.h"

namespace tensord::cpu {
namespace {

namespace fs = std::filesystem;

// The numbers at the start of a file. "max" and -1, which both mean no limit, end them.
std::vector<int64_t> ReadNumbers(const fs::path& path) {
  std::ifstream file(path);
  std::vector<int64_t> numbers;
  for (int64_t number = 0; file >> number && number > 0;) numbers.push_back(number);
  return numbers;
}

template <typename T>
void Tighten(std::optional<T>& limit, T value) {
  limit = std::min(limit.value_or(value), value);
}

void ReadGroup(const fs::path& group, CgroupLimits& limits) {
  std::vector<int64_t> quota = ReadNumbers(group / "cpu.max");
  for (const char* name : {"cpu.cfs_quota_us", "cpu.cfs_period_us"}) {
    for (int64_t number : ReadNumbers(group / name)) quota.push_back(number);
  }
  if (quota.size() == 2) Tighten(limits.cpus, static_cast<double>(quota[0]) / quota[1]);
  for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
    for (int64_t bytes : ReadNumbers(group / name)) Tighten(limits.memory_bytes, bytes);
  }
}

}  // namespace

CgroupLimits ReadCgroupLimits(const fs::path& root) {
  CgroupLimits limits;
  std::ifstream membership(root / "proc/self/cgroup");
  // Each line is ID:CONTROLLERS:PATH. In v2 there are no controllers, and one hierarchy.
  for (std::string line; std::getline(membership, line);) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    fs::path group = root / "sys/fs/cgroup" / fields[1];
    ReadGroup(group, limits);
    for (const fs::path& name : fs::path(fields[2]).relative_path())
      ReadGroup(group /= name, limits);
  }
  return limits;
}

int UsableCpus() {
  cpu_set_t allowed;
  const int count = sched_getaffinity(0, sizeof(allowed), &allowed) == 0
                        ? CPU_COUNT(&allowed)
                        : static_cast<int>(std::thread::hardware_concurrency());
  const double quota = ReadCgroupLimits().cpus.value_or(count);
  return std::max(1, static_cast<int>(std::min<double>(count, std::ceil(quota))));
}

int64_t UsableMemory() {
  const int64_t physical = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return std::min(physical, ReadCgroupLimits().memory_bytes.value_or(physical));
}

bool HasSlowL3() { return __builtin_cpu_is("intel") && __builtin_cpu_supports("avx512f"); }

}  // namespace tensord::cpu
