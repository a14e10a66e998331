#include "core/cpu/thread_pool.h"

#include <latch>
#include <thread>
#include <vector>

#include "gtest/gtest.h"

namespace tensord::cpu {
namespace {

TEST(ThreadPoolTest, EveryThreadTakesPart) {
  ThreadPool pool(4);
  std::latch all_inside(4);
  pool.ParallelFor(4, false, [&](int64_t) { all_inside.arrive_and_wait(); });
  EXPECT_TRUE(all_inside.try_wait());
}

TEST(ThreadPoolTest, ShortJobsFinishBesideAnEndlessOneThatCanBeStopped) {
  ThreadPool pool(3);
  std::atomic<bool> stop = false;
  const std::jthread endless([&] { pool.ParallelFor(INT64_MAX / 2, stop, [](int64_t) {}); });
  for (int round = 0; round < 200; ++round) {
    std::vector<int> visits(100);
    pool.ParallelFor(100, false, [&](int64_t i) { ++visits[i]; });
    EXPECT_EQ(visits, std::vector<int>(100, 1));
  }
  stop = true;
}

}  // namespace
}  // namespace tensord::cpu
