#include "core/cpu/thread_pool.h"

#include <barrier>
#include <chrono>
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

TEST(ThreadPoolTest, EachIndexIsVisitedOnceWhateverTheCount) {
  ThreadPool pool(5);
  for (int count = 0; count < 40; ++count) {
    std::vector<int> visits(count);
    pool.ParallelFor(count, false, [&](int64_t i) { ++visits[i]; });
    EXPECT_EQ(visits, std::vector<int>(count, 1));
  }
}

TEST(ThreadPoolTest, ThreadsThatKeepPaceWorkOnSeparateRanges) {
  ThreadPool pool(3);
  std::barrier pace(3);
  std::vector<std::thread::id> takers(12);
  pool.ParallelFor(12, false, [&](int64_t i) {
    takers[i] = std::this_thread::get_id();
    pace.arrive_and_wait();
  });
  for (size_t i = 0; i < takers.size(); ++i) EXPECT_EQ(takers[i], takers[i / 4 * 4]) << i;
}

TEST(ThreadPoolTest, TheShareOfAThreadThatIsHeldUpIsTakenOver) {
  ThreadPool pool(2);
  std::latch others(9);
  pool.ParallelFor(10, false, [&](int64_t i) { i == 0 ? others.wait() : others.count_down(); });
  EXPECT_TRUE(others.try_wait());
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

TEST(ThreadPoolTest, AUserWithManySessionsGetsNoMoreThreadsThanOneWithOne) {
  ThreadPool pool(4);
  FairShare::User greedy, modest;
  std::atomic<bool> stop = false;
  std::atomic<int> of_greedy = 0, of_modest = 0;
  // A tile that sleeps takes as long however many cores there are.
  auto session = [&](FairShare::User* user, std::atomic<int>* tiles) {
    pool.ParallelFor(
        INT64_MAX / 2, stop,
        [&](int64_t) {
          std::this_thread::sleep_for(std::chrono::milliseconds(1));
          if (++*tiles == 600 && user == &modest) stop = true;
        },
        user);
  };
  {
    std::vector<std::jthread> threads;
    threads.emplace_back(session, &modest, &of_modest);
    for (int i = 0; i < 16; ++i) threads.emplace_back(session, &greedy, &of_greedy);
  }
  EXPECT_LT(of_greedy, 2 * of_modest);
  EXPECT_GT(of_greedy, of_modest / 2);
}

}  // namespace
}  // namespace tensord::cpu
