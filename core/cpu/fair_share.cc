#include "core/cpu/fair_share.h"

#include "absl/time/clock.h"

namespace tensord::cpu {
namespace {

constexpr absl::Duration kPause = absl::Milliseconds(1);
// Among a user's threads that wait, one comes back after about this many pauses.
constexpr int kPausesPerTurn = 10;

}  // namespace

FairShare::Seat::Seat(FairShare& share, User* user, bool is_owner)
    : share_(share), user_(user), is_owner_(is_owner) {
  if (user_ == nullptr) return;
  if (is_owner_ && user_->jobs++ == 0) ++share_.users_;
  Count(1);
}

FairShare::Seat::~Seat() {
  if (user_ == nullptr) return;
  Count(-1);
  if (is_owner_ && --user_->jobs == 0) --share_.users_;
}

void FairShare::Seat::StepAside() {
  Count(-1);
  const int turn = kPausesPerTurn * ++user_->waiting;
  for (int pauses = 0; pauses < turn && share_.IsOver(*user_, 1); ++pauses) Pause();
  --user_->waiting;
  Count(1);
}

void FairShare::Seat::Count(int threads) {
  user_->running += threads;
  share_.running_ += threads;
}

void FairShare::Pause() { absl::SleepFor(kPause); }

}  // namespace tensord::cpu
