#include "core/device/allocator.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <random>
#include <utility>
#include <vector>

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

constexpr int64_t kMiB = 1 << 20;

// Addresses with no memory behind them.
struct CountingSource final : MemorySource {
  std::byte* Acquire(int64_t bytes) override {
    ++acquired;
    return reinterpret_cast<std::byte*>(std::exchange(next, next + bytes));
  }
  void Release(std::byte* /*data*/, int64_t /*bytes*/) override {}
  absl::Status Clear(std::byte* /*data*/, int64_t bytes, bool /*fresh*/) override {
    cleared += bytes;
    return absl::OkStatus();
  }

  int64_t next = kMiB, acquired = 0, cleared = 0;
};

class BestFitTest : public ::testing::Test {
 protected:
  static constexpr int64_t kCapacity = 40'000 * kMiB;

  std::byte* Take(int64_t bytes, OwnerId owner) {
    return allocator_.Allocate(bytes, mine_, owner).value().data;
  }

  // A transformer's step: each layer keeps activations until the backward pass, which makes others.
  // Returns the peak.
  int64_t Step(int64_t tokens) {
    std::vector<std::pair<std::byte*, int64_t>> kept;
    auto take = [&](int64_t bytes) { kept.emplace_back(Take(bytes, me_), bytes); };
    auto free_last = [&](int count) {
      for (; count > 0; --count, kept.pop_back())
        allocator_.Free(kept.back().first, kept.back().second, {mine_.Add([] {})}, me_);
    };
    const std::vector<int64_t> widths = {2, 2048, 2048, 512, 512, 2048, 64, 8192, 8192, 8192, 2048};
    for (int layer = 0; layer < 16; ++layer) {
      for (const int64_t width : widths) take(2 * tokens * width);
    }
    for (const int64_t bytes : {2, 4, 4}) take(bytes * tokens * 128'256);
    const int64_t peak = allocator_.live_bytes();
    free_last(3);
    while (!kept.empty()) {
      take(kept.back().second);
      free_last(2);
    }
    mine_.Drain();
    return peak;
  }

  LazyStream mine_, other_;
  CountingSource* const source_ = new CountingSource;
  Allocator allocator_{std::unique_ptr<MemorySource>(source_), kCapacity,
                       Allocator::Choice::kBestFit};
  const OwnerId me_ = allocator_.NewOwnerId();
};

TEST_F(BestFitTest, ItSettlesWhenSequenceLengthsVary) {
  std::mt19937 random(0);  // NOLINT(bugprone-random-generator-seed): a test must repeat.
  auto steps = [&](int count) {
    const int64_t before = source_->acquired;
    for (int i = 0; i < count; ++i) {
      Step(4 * std::uniform_int_distribution(128, 2048)(random));
      allocator_.ReleaseIdle();
    }
    return source_->acquired - before;
  };
  const int64_t peak = Step(4 * 2048);
  // Small blocks are kept by size. This model has 48 such sizes, and up to 17 blocks of one at
  // once.
  const int64_t small_misses = 48 * 17, large_blocks = 16 * 11 + 3;
  EXPECT_LE(steps(3000), small_misses + large_blocks);
  EXPECT_LE(allocator_.reserved_bytes(), peak * 5 / 4);
}

TEST_F(BestFitTest, PiecesCoalesceAndAWholeSegmentIsReleased) {
  std::byte* const whole = Take(8 * kMiB, me_);
  allocator_.Free(whole, 8 * kMiB, {}, me_);
  std::byte *const first = Take(3 * kMiB, me_), *const second = Take(4 * kMiB, me_);
  EXPECT_EQ(first, whole);
  EXPECT_EQ(second, whole + 3 * kMiB);
  allocator_.Free(first, 3 * kMiB, {}, me_);
  EXPECT_EQ(allocator_.ReleaseIdle() + allocator_.ReleaseIdle(), 0);
  allocator_.Free(second, 4 * kMiB, {}, me_);
  EXPECT_EQ(allocator_.ReleaseIdle(), 8 * kMiB);
  EXPECT_EQ(source_->acquired, 1);
}

TEST_F(BestFitTest, APieceWaitsForOtherStreamsAndIsClearedForAnotherOwner) {
  std::byte* const whole = Take(8 * kMiB, me_);
  allocator_.Free(whole, 8 * kMiB, {other_.Add([] {})}, me_);
  EXPECT_NE(Take(kMiB, me_), whole);
  other_.Drain();
  const OwnerId stranger = allocator_.NewOwnerId();
  source_->cleared = 0;
  ASSERT_EQ(Take(2 * kMiB, stranger), whole);
  EXPECT_EQ(source_->cleared, 2 * kMiB);
  allocator_.Free(whole, 2 * kMiB, {}, stranger);
  ASSERT_EQ(Take(8 * kMiB, me_), whole);
  EXPECT_EQ(source_->cleared, 10 * kMiB);
}

TEST_F(BestFitTest, ASmallBlockPinsALargeSegmentOnlyWhenMemoryIsShort) {
  std::byte* const whole = Take(kCapacity - kMiB, me_);
  allocator_.Free(whole, kCapacity - kMiB, {mine_.Add([] {})}, me_);
  EXPECT_NE(Take(kMiB, me_), whole);
  EXPECT_EQ(Take(kMiB, me_), whole);
}

}  // namespace
}  // namespace tensord
