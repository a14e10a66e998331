#include "core/cpu/machine.h"

#include <fstream>
#include <map>
#include <string>

#include "gtest/gtest.h"

namespace tensord::cpu {
namespace {

CgroupLimits LimitsOf(const std::map<std::string, std::string>& files) {
  const std::filesystem::path root = ::testing::TempDir() + "/root";
  remove_all(root);
  for (const auto& [name, text] : files) {
    create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  }
  return ReadCgroupLimits(root);
}

TEST(CgroupTest, TheTightestAncestorCountsInV2) {
  const CgroupLimits limits = LimitsOf({{"proc/self/cgroup", "0::/pod/app\n"},
                                        {"sys/fs/cgroup/pod/cpu.max", "150000 100000\n"},
                                        {"sys/fs/cgroup/pod/memory.max", "max\n"},
                                        {"sys/fs/cgroup/pod/app/cpu.max", "max 100000\n"},
                                        {"sys/fs/cgroup/pod/app/memory.max", "4096\n"}});
  EXPECT_EQ(limits.cpus, 1.5);
  EXPECT_EQ(limits.memory_bytes, 4096);
}

TEST(CgroupTest, AContainerSeesItsOwnGroupAtTheRootInV1) {
  const CgroupLimits limits =
      LimitsOf({{"proc/self/cgroup", "2:cpu,cpuacct:/docker/1\n"},
                {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "300000\n"},
                {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n"}});
  EXPECT_EQ(limits.cpus, 3);
  EXPECT_EQ(limits.memory_bytes, std::nullopt);
}

TEST(CgroupTest, AQuotaOfMinusOneIsNoLimit) {
  EXPECT_EQ(LimitsOf({{"proc/self/cgroup", "1:cpu:/\n"},
                      {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n"},
                      {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}})
                .cpus,
            std::nullopt);
}

}  // namespace
}  // namespace tensord::cpu
