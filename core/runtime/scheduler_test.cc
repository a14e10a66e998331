#include "core/runtime/scheduler.h"

#include <memory>
#include <string>
#include <vector>

#include "core/device/fake_device.h"
#include "gtest/gtest.h"

namespace tensord {
namespace {

using Cell = std::shared_ptr<Storage>;

// Each storage holds one byte. See LazyStream for what a kernel does.
class SchedulerTest : public ::testing::Test {
 protected:
  Cell New() { return scheduler_.NewStorage(device_, 1).value(); }

  Cell Uploaded(char value) {
    Cell cell = New();
    EXPECT_TRUE(scheduler_.Upload({value}, *cell, 0).ok());
    return cell;
  }

  Cell Write(Cell output, const std::vector<Cell>& inputs, Kernel kernel = MatmulKernel()) {
    const Strided byte = {{DType::kBool, ContiguousLayout({1})}};
    Launch launch = {.task = {.kernel = std::move(kernel), .outputs = {byte}},
                     .writes = {output},
                     .origin = {"op"},
                     .preserves = preserves_};
    for (const Cell& input : inputs) {
      launch.task.inputs.push_back(byte);
      launch.reads.push_back(input);
    }
    scheduler_.Submit(std::move(launch));
    return output;
  }

  // As an op does in place.
  void Update(const Cell& target, const std::vector<Cell>& inputs) {
    preserves_ = true;
    Write(target, inputs);
    preserves_ = false;
  }

  // -1 if it is poisoned.
  int Read(const Cell& cell) {
    char value = 0;
    return scheduler_.Download(*cell, 0, {&value, 1}).ok() ? value : -1;
  }

  bool preserves_ = false;
  FakeDevice device_{8 * 64};  // Eight blocks.
  Scheduler scheduler_{{&device_}, /*fuses=*/true, /*quota=*/8 * 64};
};

TEST_F(SchedulerTest, AReadWaitsForAWriteOnAnotherStream) {
  EXPECT_EQ(Read(Write(New(), {Uploaded(5)})), 6);
}

TEST_F(SchedulerTest, AWriteWaitsForAReadOnAnotherStream) {
  const Cell source = Uploaded(5), result = Write(New(), {source});
  scheduler_.Flush();
  scheduler_.Upload({9}, *source, 0)->Await();
  EXPECT_EQ(Read(result), 6);
}

TEST_F(SchedulerTest, AWriteWaitsForAWriteOnAnotherStream) {
  const Cell cell = Write(Uploaded(5), {});
  EXPECT_EQ(Read(cell), 1);
  ASSERT_TRUE(scheduler_.Drain().ok());
  EXPECT_EQ(Read(cell), 1);
}

TEST_F(SchedulerTest, AnUploadDoesNotTakeMemoryThatAKernelHasYetToRead) {
  const Cell result = Write(New(), {Uploaded(5)});
  scheduler_.Flush();
  EXPECT_EQ(Read(Uploaded(50)), 50);
  EXPECT_EQ(Read(result), 6);
}

TEST_F(SchedulerTest, AChainRunsInTheMemoryOfAFewLinks) {
  Cell last = Uploaded(0);
  for (int i = 0; i < 100; ++i) last = Write(New(), {last});
  EXPECT_EQ(Read(last), 100);
  EXPECT_LE(device_.allocator().reserved_bytes(), 3 * 64);
}

TEST_F(SchedulerTest, WithdrawnLaunchesNeverRun) {
  const Cell cell = Write(Uploaded(5), {});
  scheduler_.Withdraw(0);
  EXPECT_EQ(Read(cell), 5);
}

TEST_F(SchedulerTest, AFaultPoisonsWhatFollowsFromItAndNothingEarlier) {
  const Cell source = Uploaded(100), earlier = Write(New(), {source});
  Write(source, {source}, GatherKernel{0, 4});
  const Cell later = Write(New(), {Write(New(), {source})});
  Write(source, {});
  EXPECT_EQ(scheduler_.TakeLateError().message(),
            "op: index 101 is out of bounds for a dimension of size 4");
  EXPECT_TRUE(scheduler_.TakeLateError().ok());
  EXPECT_EQ(Read(earlier), 101);
  EXPECT_EQ(Read(later), -1);
  EXPECT_EQ(Read(source), 1);
}

TEST_F(SchedulerTest, AnUpdateIsCalledOffByAFaultThatIsNotKnownYet) {
  const Cell kept = Uploaded(5), changed = Uploaded(5);
  const Cell good = Write(New(), {Uploaded(1)}, GatherKernel{0, 4});
  const Cell bad = Write(New(), {Uploaded(100)}, GatherKernel{0, 4});
  Update(kept, {good, bad});
  Update(changed, {good});
  EXPECT_TRUE(absl::IsOutOfRange(scheduler_.TakeLateError()));
  EXPECT_EQ(Read(kept), 5);
  EXPECT_EQ(Read(changed), 3);
  EXPECT_TRUE(scheduler_.TakeLateError().ok());
}

TEST_F(SchedulerTest, AnUpdateFromAnOldFailureIsLeftOutAndReported) {
  const Cell kept = Uploaded(5), bad = Write(New(), {Uploaded(100)}, GatherKernel{0, 4});
  EXPECT_FALSE(scheduler_.TakeLateError().ok());
  Update(kept, {bad});
  EXPECT_TRUE(absl::IsOutOfRange(scheduler_.TakeLateError()));
  EXPECT_EQ(Read(kept), 5);
}

TEST_F(SchedulerTest, ALaunchWithNoMemoryPoisonsItsResult) {
  std::vector<Cell> cells(9);
  for (Cell& cell : cells) cell = Write(New(), {});
  EXPECT_TRUE(absl::IsResourceExhausted(scheduler_.TakeLateError()));
  EXPECT_EQ(Read(Write(cells[0], {cells[8]})), -1);
  EXPECT_EQ(Read(cells[7]), 1);
}

TEST_F(SchedulerTest, AnInterruptionPoisonsOnlyWhatWasUnfinished) {
  const Cell finished = Write(New(), {});
  ASSERT_TRUE(scheduler_.Drain().ok());
  const Cell unfinished = Write(New(), {finished}), overwritten = Write(New(), {finished});
  scheduler_.Flush();
  scheduler_.Interrupt();
  EXPECT_TRUE(absl::IsAborted(scheduler_.NewStorage(device_, 1).status()));
  scheduler_.Recover();
  EXPECT_EQ(Read(Write(New(), {unfinished})), -1);
  EXPECT_EQ(Read(unfinished), -1);
  EXPECT_EQ(Read(Write(overwritten, {finished})), 2);
  EXPECT_TRUE(scheduler_.TakeLateError().ok());
}

TEST_F(SchedulerTest, BorrowedMemoryIsKeptUntilItsReadersHaveRun) {
  auto memory = std::make_shared<std::byte>(std::byte{5});
  const std::weak_ptr<std::byte> watch = memory;
  const Cell result = Write(New(), {scheduler_.Borrow(device_, std::move(memory), 1)});
  scheduler_.Flush();
  EXPECT_FALSE(watch.expired());
  ASSERT_TRUE(scheduler_.Drain().ok());
  EXPECT_TRUE(watch.expired());
  EXPECT_EQ(Read(result), 6);
}

TEST_F(SchedulerTest, BorrowedMemoryIsNeverWritten) {
  const auto memory = std::make_shared<std::byte>(std::byte{5});
  EXPECT_EQ(Read(Write(scheduler_.Borrow(device_, memory, 1), {})), -1);
  EXPECT_EQ(*memory, std::byte{5});
}

TEST(SchedulerQuotaTest, QueuedWorkCannotKeepFreedBlocksFromOtherSessions) {
  FakeDevice device(1 << 20);
  Scheduler scheduler({&device}, /*fuses=*/true, /*quota=*/1 << 18);
  for (int64_t bytes = 1 << 16; bytes < 1 << 18; bytes += bytes / 8) {
    const Cell dropped = scheduler.NewStorage(device, bytes).value();
    ASSERT_TRUE(scheduler.Upload({1}, *dropped, 0).ok());
    ASSERT_TRUE(device.allocator().Reserve(1 << 19).ok());
    device.allocator().Unreserve(1 << 19);
  }
}

}  // namespace
}  // namespace tensord
