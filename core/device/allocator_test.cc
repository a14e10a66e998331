#include "core/device/allocator.h"

#include <algorithm>
#include <cstring>

#include "core/device/fake_device.h"
#include "gtest/gtest.h"

namespace tensord {
namespace {

class AllocatorTest : public ::testing::Test {
 protected:
  // Returns a block that has been freed while `mine_` still has work on it.
  std::byte* FreeWhileBusy(int64_t bytes) {
    std::byte* data = allocator_.Allocate(bytes, mine_, me_)->data;
    allocator_.Free(data, bytes, {mine_.Add([] {})}, me_);
    return data;
  }

  LazyStream mine_, other_;
  FakeDevice device_{4096};
  Allocator& allocator_ = device_.allocator();
  const OwnerId me_ = allocator_.NewOwnerId();
};

TEST_F(AllocatorTest, ABusyBlockGoesToItsOwnStreamAtOnce) {
  const std::byte* data = FreeWhileBusy(1000);
  const Allocator::Grant grant = allocator_.Allocate(990, mine_, me_).value();
  EXPECT_EQ(grant.data, data);
  EXPECT_EQ(grant.accesses.size(), 1);
  allocator_.Free(grant.data, 990, {}, me_);
}

TEST_F(AllocatorTest, AnotherStreamGetsItOnlyAfterThatWork) {
  const std::byte* data = FreeWhileBusy(1000);
  std::byte* early = allocator_.Allocate(1000, other_, me_)->data;
  mine_.Drain();
  std::byte* late = allocator_.Allocate(1000, other_, me_)->data;
  EXPECT_NE(early, data);
  EXPECT_EQ(late, data);
  for (std::byte* block : {early, late}) allocator_.Free(block, 1000, {}, me_);
}

TEST_F(AllocatorTest, TheCacheIsGivenUpBeforeMemoryRunsOut) {
  FreeWhileBusy(3000);
  EXPECT_FALSE(allocator_.Allocate(4096, mine_, me_).ok());
  mine_.Drain();
  std::byte* whole = allocator_.Allocate(4096, mine_, me_).value().data;
  EXPECT_TRUE(absl::IsResourceExhausted(allocator_.Allocate(1, mine_, me_).status()));
  allocator_.Free(whole, 4096, {}, me_);
}

TEST_F(AllocatorTest, ABlockIsReleasedAfterAWholeIdlePeriod) {
  FreeWhileBusy(1024);
  EXPECT_EQ(allocator_.ReleaseIdle() + allocator_.ReleaseIdle(), 0);
  mine_.Drain();
  EXPECT_EQ(allocator_.ReleaseIdle(), 0);
  EXPECT_EQ(allocator_.ReleaseIdle(), 1024);
  EXPECT_EQ(allocator_.reserved_bytes(), 0);
}

TEST_F(AllocatorTest, AnotherTenantGetsAllOfABlockCleared) {
  std::byte* data = allocator_.Allocate(1024, mine_, me_)->data;
  std::memset(data, 7, 1024);
  allocator_.Free(data, 1024, {}, me_);
  const OwnerId stranger = allocator_.NewOwnerId();
  ASSERT_EQ(allocator_.Allocate(1000, other_, stranger)->data, data);
  EXPECT_EQ(std::count(data, data + 1024, std::byte{0}), 1024);
  allocator_.Free(data, 1000, {}, stranger);
}

}  // namespace
}  // namespace tensord
