#include "core/cpu/backlog.h"

#include <array>
#include <initializer_list>
#include <utility>
#include <vector>

#include "gtest/gtest.h"

namespace tensord::cpu {
namespace {

using Sizes = std::vector<size_t>;

class BacklogTest : public testing::Test {
 protected:
  // Queues a task that writes one numbered block and reads others.
  void Add(int written, std::initializer_list<int> read, Kernel kernel = MapKernel{},
           int64_t elements = 100) {
    auto operand = [&](int block) {
      Strided operand;
      operand.layout = {.shape = {elements}, .strides = {1}};
      operand.base = &blocks_.at(block);
      return operand;
    };
    Task task;
    task.kernel = std::move(kernel);
    for (const int block : read) task.inputs.push_back(operand(block));
    task.outputs.push_back(operand(written));
    backlog_.Add(tickets_.emplace_back(++last_ticket_), std::move(task));
  }

  void AddOtherWork() { ++last_ticket_; }

  // How many tasks each ticket brings.
  Sizes Waves() {
    Sizes sizes;
    for (const uint64_t ticket : tickets_) sizes.push_back(backlog_.TakeWave(ticket).size());
    return sizes;
  }

 private:
  Backlog backlog_;
  std::array<std::byte, 2 * Backlog::kMaxTasks> blocks_{};
  std::vector<uint64_t> tickets_;
  uint64_t last_ticket_ = 0;
};

TEST_F(BacklogTest, TasksThatOnlyReadTheSameBlockShareAWave) {
  Add(1, {0});
  Add(2, {0, 2});
  Add(3, {0});
  EXPECT_EQ(Waves(), Sizes({3, 0, 0}));
}

TEST_F(BacklogTest, AReadWaitsForAWrite) {
  Add(1, {0});
  Add(2, {0});
  Add(3, {0, 1});
  Add(4, {2});
  EXPECT_EQ(Waves(), Sizes({2, 0, 2, 0}));
}

TEST_F(BacklogTest, AWriteWaitsForARead) {
  Add(1, {0});
  Add(0, {2});
  EXPECT_EQ(Waves(), Sizes({1, 1}));
}

TEST_F(BacklogTest, AWriteWaitsForAWrite) {
  Add(1, {0});
  Add(1, {2});
  EXPECT_EQ(Waves(), Sizes({1, 1}));
}

TEST_F(BacklogTest, NoWaveReachesAcrossOtherWork) {
  Add(1, {0});
  Add(2, {0});
  AddOtherWork();
  Add(3, {0});
  EXPECT_EQ(Waves(), Sizes({2, 0, 1}));
}

TEST_F(BacklogTest, AClockIsReadBetweenItsNeighbours) {
  Add(1, {0});
  Add(2, {}, ClockKernel{});
  Add(3, {0});
  EXPECT_EQ(Waves(), Sizes({1, 1, 1}));
}

TEST_F(BacklogTest, ALongTaskIsAWaveOfItsOwn) {
  Add(1, {0});
  Add(2, {0});
  Add(3, {0}, MapKernel{}, 2 * static_cast<int64_t>(Backlog::kMaxCost));
  Add(4, {0});
  EXPECT_EQ(Waves(), Sizes({2, 0, 1, 1}));
}

TEST_F(BacklogTest, AWaveHasALimit) {
  for (int block = 1; std::cmp_less_equal(block, Backlog::kMaxTasks + 1); ++block) Add(block, {0});
  Sizes expected(Backlog::kMaxTasks + 1);
  expected.front() = Backlog::kMaxTasks;
  expected.back() = 1;
  EXPECT_EQ(Waves(), expected);
}

}  // namespace
}  // namespace tensord::cpu
