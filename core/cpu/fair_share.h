#ifndef CORE_CPU_FAIR_SHARE_H_
#define CORE_CPU_FAIR_SHARE_H_

#include <atomic>

namespace tensord::cpu {

// Gives each user who has work an even share of the threads. The system shares the cores by thread,
// and each session has one, so without this a user would gain by opening more sessions.
//
// A thread that is over its user's share steps aside between tiles. Thread-safe.
class FairShare {
 public:
  struct User {
    std::atomic<int> jobs = 0, running = 0, waiting = 0;
  };

  // Counts a thread as running for a user while it lives. Without one, it does nothing.
  class Seat {
   public:
    // The thread that starts a job is its owner.
    Seat(FairShare& share, User* user, bool is_owner);
    Seat(const Seat&) = delete;
    Seat& operator=(const Seat&) = delete;
    ~Seat();

    bool IsOverShare() const { return user_ != nullptr && share_.IsOver(*user_, 0); }
    // Waits for room. Now and then it takes some anyway, so that the user's sessions take turns.
    void StepAside();

   private:
    void Count(int threads);

    FairShare& share_;
    User* const user_;
    const bool is_owner_;
  };

  explicit FairShare(int threads) : threads_(threads) {}

  // For a thread that has left a job as it was over the share.
  static void Pause();

 private:
  // With `more` threads than it has now.
  bool IsOver(const User& user, int more) const {
    const int users = users_.load(std::memory_order_relaxed);
    return users > 1 && running_ + more > threads_ && (user.running + more - 1) * users >= threads_;
  }

  const int threads_;
  std::atomic<int> users_ = 0, running_ = 0;
};

}  // namespace tensord::cpu

#endif  // CORE_CPU_FAIR_SHARE_H_
