#include "server/session/session_registry.h"

#include <deque>
#include <thread>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "core/cpu/cpu_device.h"
#include "gmock/gmock.h"
#include "google/protobuf/text_format.h"
#include "gtest/gtest.h"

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
  std::shared_ptr<SessionLease> Open() { return registry_.Open(ann_, /*resumable=*/true).value(); }

  void AwaitEndlessWork(SessionLease& lease) {
    Eventually([&] {
      v1::Usage usage;
      shared_.ReportUsage(usage);
      lease.session().ReportUsage(usage);
      return usage.live_handles() == 3;
    });
  }

  const User ann_ = {"ann"};
  const std::unique_ptr<Device> cpu_ = cpu::NewDevice({.threads = 2});
  const std::vector<Device*> devices_ = {cpu_.get()};
  Residents residents_{devices_, 0};
  SharedResources shared_ = {.devices = devices_, .residents = residents_};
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

TEST_F(SessionRegistryTest, ALeaseEndsTheWorkOfAClientThatHasGone) {
  shared_.limits.lease = absl::Milliseconds(50);
  std::shared_ptr<SessionLease> lease = Open();
  const std::string id = lease->id();
  Script script = {BatchOf(1, kZero), BatchOf(2, kEndless)};
  std::thread client([&] { EXPECT_TRUE(lease->Serve(script, 0).ok()); });
  AwaitEndlessWork(*lease);
  script.HangUp({});
  client.join();
  lease = nullptr;
  Eventually([&] { return cpu_->allocator().live_bytes() == 0; });
  EXPECT_THAT(registry_.Find(id, ann_).status().message(), HasSubstr("expired"));
  EXPECT_THAT(SessionRegistry(shared_).Find(id, ann_).status().message(), HasSubstr("restarted"));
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
  ASSERT_TRUE(residents_.Unpublish("ann", "w").ok());
  Eventually([&] { return cpu_->allocator().live_bytes() == 0; });
}

}  // namespace
}  // namespace tensord::server
