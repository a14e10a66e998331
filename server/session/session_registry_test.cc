#include "server/session/session_registry.h"

#include <deque>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "core/cpu/cpu_device.h"
#include "gmock/gmock.h"
#include "google/protobuf/text_format.h"
#include "gtest/gtest.h"
#include "server/base/crypto.h"

namespace tensord::server {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr std::string_view kZero = R"(
  commands { call { op: "zeros" result: 1 args { integers {} } } })";
constexpr std::string_view kCount = R"(
  commands { call { op: "add_" args { tensor: 1 } args { integer: 1 } } }
  commands { read { tensor: 1 } })";
constexpr std::string_view kEndless = R"(
  commands { call { op: "expand" result: 2 args { tensor: 1 } args { integers { values: 1125899906842624 } } } }
  commands { call { op: "sum" result: 3 args { tensor: 2 } } }
  commands { read { tensor: 3 } })";

v1::Batch BatchOf(uint64_t sequence, std::string_view commands) {
  v1::Batch batch;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(commands, &batch));
  batch.set_sequence(sequence);
  return batch;
}

// A call that brings some batches, and then ends.
class Script final : public BatchStream {
 public:
  Script(std::initializer_list<v1::Batch> batches) : batches_(batches) {}

  bool IsGone() const override { return is_gone_; }
  void HangUp(const absl::Status& /*reason*/) override { is_gone_ = true; }

  bool Read(v1::SessionRequest& request) override {
    if (batches_.empty() || is_gone_) return false;
    *request.mutable_batch() = batches_.front();
    batches_.pop_front();
    return true;
  }

  void Write(const v1::SessionResponse& response) override {
    for (const v1::Reply& reply : response.acknowledgement().replies()) {
      values.insert(values.end(), reply.tensor().values().begin(), reply.tensor().values().end());
      errors += reply.error().message();
    }
  }

  std::vector<double> values;
  std::string errors;

 private:
  std::deque<v1::Batch> batches_;
  std::atomic<bool> is_gone_ = false;
};

void Eventually(absl::FunctionRef<bool()> condition) {
  for (const absl::Time deadline = absl::Now() + absl::Seconds(20); !condition();) {
    ASSERT_LT(absl::Now(), deadline);
    absl::SleepFor(absl::Microseconds(20));
  }
}

class SessionRegistryTest : public ::testing::Test {
 protected:
  explicit SessionRegistryTest(absl::Duration lease = absl::Seconds(30)) : lease_(lease) {
    folder_->Lift();
  }

  std::shared_ptr<SessionLease> Open() { return registry_.Open(ann_, /*resumable=*/true).value(); }

  void AwaitEndlessWork(SessionLease& lease) {
    Eventually([&] { return lease.Summary().usage().live_handles() == 3; });
  }

  const absl::Duration lease_;
  const User ann_ = {"ann"};
  const std::unique_ptr<SpillFolder> folder_ =
      SpillFolder::Open(::testing::TempDir() + RandomName(), 1 << 30, /*lasts=*/true).value();
  const std::unique_ptr<Device> cpu_ = cpu::NewDevice({.threads = 2, .memory_bytes = 16 << 20});
  const std::vector<Device*> devices_ = {cpu_.get()};
  Residents residents_{devices_, 0};
  SharedResources shared_ = {.devices = devices_,
                             .residents = residents_,
                             .limits = {.lease = lease_},
                             .spill = folder_.get()};
  SessionRegistry registry_{shared_};
};

TEST_F(SessionRegistryTest, AResentBatchRunsOnceAndItsReplyIsRepeated) {
  const auto lease = Open();
  Script first = {BatchOf(1, kZero), BatchOf(2, kCount), BatchOf(3, kCount)};
  ASSERT_TRUE(lease->Serve(first, 0).ok());
  Script second = {BatchOf(3, kCount), BatchOf(4, kCount)};
  ASSERT_TRUE(lease->Serve(second, /*confirmed=*/2).ok());
  EXPECT_THAT(second.values, ElementsAre(2, 3));
}

TEST_F(SessionRegistryTest, AGapInTheBatchesIsRefused) {
  Script script = {BatchOf(1, kZero), BatchOf(3, kCount)};
  EXPECT_THAT(Open()->Serve(script, 0).message(), HasSubstr("expected batch 2"));
}

TEST_F(SessionRegistryTest, CallsThatRaceForASessionRunEachBatchOnce) {
  const auto lease = Open();
  auto serve = [&] {
    Script script = {BatchOf(1, kZero), BatchOf(2, kCount), BatchOf(3, kCount), BatchOf(4, kCount)};
    EXPECT_TRUE(lease->Serve(script, 0).ok());
    return script.values;
  };
  {
    std::vector<std::jthread> threads(8);
    for (std::jthread& thread : threads) thread = std::jthread(serve);
  }
  EXPECT_THAT(serve(), ElementsAre(1, 2, 3));
}

TEST_F(SessionRegistryTest, AnInterruptionEndsAWaitAndSparesFinishedTensors) {
  // Many times, so as to catch the kernel at many moments.
  for (int i = 0; i < 500; ++i) {
    const auto lease = Open();
    Script script = {BatchOf(1, kZero), BatchOf(2, kCount), BatchOf(3, kEndless),
                     BatchOf(4, "commands { recover {} }"), BatchOf(5, kCount)};
    std::thread client([&] { EXPECT_TRUE(lease->Serve(script, 0).ok()); });
    AwaitEndlessWork(*lease);
    lease->session().Interrupt();
    client.join();
    EXPECT_THAT(script.errors, HasSubstr("cancelled"));
    ASSERT_THAT(script.values, ElementsAre(1, 2));
    registry_.End(*lease, absl::NotFoundError("closed"));
  }
}

class SleepTest : public SessionRegistryTest {
 protected:
  SleepTest() : SessionRegistryTest(absl::Milliseconds(1)) {}

  // As a client does, it tries again while the session is falling asleep or waking.
  Script& Resume(SessionRegistry& registry, const std::string& id,
                 std::initializer_list<v1::Batch> batches) {
    while (true) {
      Script& script = scripts_.emplace_back(batches);
      const auto lease = registry.Find(id, ann_);
      const absl::Status served = lease.ok() ? (*lease)->Serve(script, 0) : lease.status();
      if (absl::IsUnavailable(served) || script.IsGone()) continue;
      EXPECT_TRUE(served.ok()) << served;
      return script;
    }
  }

  std::deque<Script> scripts_;
};

TEST_F(SleepTest, TheEndlessWorkOfAClientThatHasGoneIsCancelledAndItsTensorsSleep) {
  std::shared_ptr<SessionLease> lease = Open();
  const std::string id = lease->id();
  Script script = {BatchOf(1, kZero), BatchOf(2, kCount), BatchOf(3, kEndless)};
  std::thread client([&] { EXPECT_TRUE(lease->Serve(script, 0).ok()); });
  AwaitEndlessWork(*lease);
  script.HangUp({});
  client.join();
  lease = nullptr;
  Eventually([&] { return cpu_->allocator().live_bytes() == 0; });
  const Script& back = Resume(registry_, id, {BatchOf(4, kCount), BatchOf(5, kCount)});
  EXPECT_THAT(back.errors, HasSubstr("had to sleep"));
  EXPECT_EQ(back.values.back(), 3);
}

TEST_F(SleepTest, AClientThatReturnsAtAnyMomentLosesNoStep) {
  const std::string id = Open()->id();
  Resume(registry_, id, {BatchOf(1, kZero)});
  for (int step = 1; step <= 40; ++step) {
    absl::SleepFor(absl::Milliseconds(step % 4 * 35));
    ASSERT_EQ(Resume(registry_, id, {BatchOf(1 + step, kCount)}).values.back(), step);
  }
  EXPECT_GT(shared_.counters.sessions_woken, 0);
}

TEST_F(SleepTest, ARestartInTheMiddleOfABatchRunsEachCommandOnce) {
  constexpr int kSteps = 20'000;
  std::string steps;
  for (int i = 0; i < kSteps; ++i) steps += kCount.substr(0, kCount.find("commands { read"));
  const std::initializer_list<v1::Batch> batches = {BatchOf(1, kZero), BatchOf(2, steps),
                                                    BatchOf(3, kCount)};
  std::string id;
  {
    SessionRegistry first(shared_);
    std::shared_ptr<SessionLease> lease = first.Open(ann_, /*resumable=*/true).value();
    id = lease->id();
    Script script = batches;
    const std::jthread client([&] { lease->Serve(script, 0).IgnoreError(); });
    Eventually([&] { return lease->session().calls() > 10; });
    first.SaveAll();
  }
  SessionRegistry second(shared_);
  EXPECT_EQ(Resume(second, id, batches).values.back(), kSteps + 1);
}

TEST_F(SessionRegistryTest, ASessionOfAnotherDaemonIsToldOfTheRestart) {
  EXPECT_THAT(SessionRegistry(shared_).Find(Open()->id(), ann_).status().message(),
              HasSubstr("restarted"));
}

TEST_F(SessionRegistryTest, SessionsThatEachHoldMostOfTheMemoryRunAtOnce) {
  constexpr int kTensors = 5, kRounds = 6, kElements = 1 << 19;
  std::string commands;
  for (int handle = 1; handle <= kTensors; ++handle) {
    absl::StrAppend(&commands, R"(commands { call { op: "zeros" result: )", handle,
                    " args { integers { values: ", kElements,
                    " } } } } commands { synchronize {} }");
  }
  for (int step = 0; step < kTensors * kRounds; ++step) {
    const int handle = 1 + step % kTensors;
    absl::StrAppend(
        &commands, R"(commands { call { op: "add_" args { tensor: )", handle,
        R"( } args { integer: 1 } } } commands { call { op: "mean" result: 9 args { tensor: )",
        handle, " } } } commands { read { tensor: 9 } } commands { release: 9 }");
  }
  auto work = [&](const std::string& user) {
    Script script = {BatchOf(1, commands)};
    EXPECT_TRUE(registry_.Open({user}, /*resumable=*/true).value()->Serve(script, 0).ok());
    ASSERT_EQ(script.values.size(), size_t{kTensors * kRounds}) << script.errors;
    for (int step = 0; step < kTensors * kRounds; ++step)
      EXPECT_EQ(script.values[step], 1 + step / kTensors);
  };
  {
    std::vector<std::jthread> threads;
    for (const char* user : {"ann", "ann", "bob", "eve"}) threads.emplace_back(work, user);
  }
  EXPECT_GT(shared_.spiller.counters().spilled_bytes, 0);
}

TEST_F(SessionRegistryTest, ASessionIsOnlyItsUsers) {
  EXPECT_TRUE(absl::IsPermissionDenied(registry_.Find(Open()->id(), {"bob"}).status()));
}

TEST_F(SessionRegistryTest, SessionsReadAResidentWhileOthersReplaceIt) {
  auto work = [&] {
    for (int i = 0; i < 20; ++i) {
      const auto lease = Open();
      Script script = {BatchOf(1, R"(
        commands { call { op: "ones" result: 1 args { integers { values: 100000 } } } }
        commands { publish { name: "w" tensors: 1 } }
        commands { lookup { name: "w" result: 2 } }
        commands { call { op: "sum" result: 3 args { tensor: 2 } } }
        commands { release: 2 }
        commands { read { tensor: 3 } })")};
      EXPECT_TRUE(lease->Serve(script, 0).ok());
      EXPECT_THAT(script.values, ElementsAre(100000)) << script.errors;
      registry_.End(*lease, absl::NotFoundError("closed"));
    }
  };
  {
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) thread = std::jthread(work);
  }
  ASSERT_TRUE(residents_.Unpublish({"ann"}, "w").ok());
  Eventually([&] { return cpu_->allocator().live_bytes() == 0; });
}

}  // namespace
}  // namespace tensord::server
