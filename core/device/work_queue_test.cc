#include "core/device/work_queue.h"

#include <algorithm>
#include <vector>

#include "gtest/gtest.h"

namespace tensord {
namespace {

TEST(WorkQueueTest, RunsJobsInOrderAndHoldsBackTheirSource) {
  std::vector<uint64_t> order;
  WorkQueue queue;
  for (uint64_t i = 1; i <= 5 * WorkQueue::kCapacity; ++i) {
    ASSERT_EQ(queue.Add([&, i] { order.push_back(i); }), i);
    ASSERT_TRUE(i <= WorkQueue::kCapacity || queue.Done(i - WorkQueue::kCapacity));
  }
  queue.Await(queue.added());
  EXPECT_EQ(order.size(), queue.added());
  EXPECT_TRUE(std::ranges::is_sorted(order));
  EXPECT_TRUE(queue.Done(queue.CountDoneInline()));
}

}  // namespace
}  // namespace tensord
