#include "core/cpu/host_memory.h"

#include <cstring>
#include <fstream>
#include <vector>

#include "gtest/gtest.h"

namespace tensord::cpu {
namespace {

constexpr int64_t kHugePage = 2 << 20;

int64_t MappedPages() {
  int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  return pages;
}

TEST(HostMemoryTest, LargeBlocksStartOnAHugePageAndLeaveNothingMapped) {
  HostMemory memory;
  const int64_t bytes = kHugePage + kHugePage / 8;
  std::vector<std::byte*> blocks(16);
  const int64_t before = MappedPages();
  for (std::byte*& block : blocks) {
    block = memory.Acquire(bytes);
    ASSERT_NE(block, nullptr);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(block) % kHugePage, 0U);
    std::memset(block, 1, bytes);
  }
  for (std::byte* block : blocks) memory.Release(block, bytes);
  // The heap may have grown a little.
  EXPECT_LT(MappedPages() - before, 256);
}

TEST(HostMemoryTest, ABlockThatCannotBeMappedIsNull) {
  EXPECT_EQ(HostMemory().Acquire(int64_t{1} << 60), nullptr);
}

}  // namespace
}  // namespace tensord::cpu
