#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <complex>
#include <csignal>
#include <cstdio>
#include <memory>
#include <numeric>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tensord/tensord.h"

namespace tensord {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// A real daemon, which ends with this process at the latest.
class Daemon {
 public:
  Daemon() {
    int lifeline[2], log[2];
    EXPECT_EQ(pipe2(lifeline, O_CLOEXEC) + pipe2(log, O_CLOEXEC), 0);
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, lifeline[0], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&files, log[1], STDERR_FILENO);
    const char* argv[] = {"server/tensord", "--listen=127.0.0.1:0", "--lifeline", "--lease=1",
                          nullptr};
    EXPECT_EQ(posix_spawn(&pid_, argv[0], &files, nullptr, const_cast<char**>(argv), environ), 0);
    posix_spawn_file_actions_destroy(&files);
    close(log[1]);
    FILE* lines = fdopen(log[0], "r");
    char word[256];
    while (std::fscanf(lines, "%255s", word) == 1 && !std::string(word).starts_with("127.0.0.1:")) {
    }
    address_ = word;
    std::fclose(lines);
  }
  ~Daemon() { Kill(); }

  const std::string& address() const { return address_; }

  void Kill() {
    if (pid_ <= 0) return;
    kill(pid_, SIGKILL);
    waitpid(std::exchange(pid_, 0), nullptr, 0);
  }

 private:
  pid_t pid_ = 0;
  std::string address_;
};

class ClientTest : public ::testing::Test {
 protected:
  Tensor Floats(const std::vector<float>& values, const Dims& shape) {
    return session_.Upload<float>(values, shape).value();
  }

  Daemon daemon_;
  Session session_ = Session::Connect(daemon_.address()).value();
};

TEST_F(ClientTest, OperatorsBroadcastAndTakeNumbers) {
  const Tensor column = Floats({1, 2}, {2, 1}), row = Floats({10, 20, 30}, {3});
  EXPECT_THAT((1 - -(column * row) / 2.0).ToVector<float>().value(),
              ElementsAre(6, 11, 16, 11, 21, 31));
}

TEST_F(ClientTest, EachElementTypeMakesTheRoundTrip) {
  const Tensor counts = session_.Upload<int64_t>({1, int64_t{1} << 60}, {2}).value();
  EXPECT_THAT(counts.ToVector<int64_t>().value(), ElementsAre(1, int64_t{1} << 60));
  EXPECT_THAT(Gt(counts, 1).ToVector<bool>().value(), ElementsAre(false, true));
  EXPECT_EQ(session_.Upload<double>({0.1}, {}).value().Item<double>().value(), 0.1);
  EXPECT_THAT(counts.ToVector<float>().status().message(), HasSubstr("INT64"));
}

TEST_F(ClientTest, LargeTensorsMoveInPieces) {
  std::vector<float> values(1500 * 1000);
  std::iota(values.begin(), values.end(), 0);
  const std::vector<float> transposed = T(Floats(values, {1500, 1000})).ToVector<float>().value();
  std::vector<float> expected;
  for (int col = 0; col < 1000; ++col) {
    for (int row = 0; row < 1500; ++row) expected.push_back(row * 1000 + col);
  }
  EXPECT_TRUE(transposed == expected);
}

TEST_F(ClientTest, BackwardAccumulatesUntilCleared) {
  const Tensor x = Floats({1, -2}, {2}).RequireGrad();
  Sum(x * x).Backward();
  Sum(3 * x).Backward();
  EXPECT_THAT(x.Grad().ToVector<float>().value(), ElementsAre(5, -1));
  x.ClearGrad();
  EXPECT_THAT(x.Grad().Describe().status().message(), HasSubstr("None"));
}

TEST_F(ClientTest, AProgramRunsATrainingStepOnWhatItCaptured) {
  const Tensor w = Floats({4, 8}, {2}).RequireGrad();
  const Program step = session_
                           .Define(1,
                                   [&](const std::vector<Tensor>& target) {
                                     const Tensor loss = Sum(Square(w - target[0]));
                                     loss.Backward();
                                     const NoGradGuard quiet;
                                     w -= w.Grad() / 4;
                                     w.ClearGrad();
                                     return std::vector{Detach(loss)};
                                   })
                           .value();
  EXPECT_THAT(w.ToVector<float>().value(), ElementsAre(4, 8));
  EXPECT_EQ(step({Floats({0, 0}, {2})})[0].Item<float>().value(), 80);
  EXPECT_EQ(step({Floats({2}, {})})[0].Item<float>().value(), 4);
  EXPECT_THAT(w.ToVector<float>().value(), ElementsAre(2, 3));
  step({});
  EXPECT_THAT(session_.Synchronize().message(), HasSubstr("takes 2 tensors, and 1 were given"));
}

TEST_F(ClientTest, AProgramMayBeLongerThanAMessage) {
  const Program count = session_
                            .Define(0,
                                    [&](const std::vector<Tensor>&) {
                                      Tensor x = Zeros(session_, {});
                                      for (int i = 0; i < 100'000; ++i) x = x + 1;
                                      return std::vector{x};
                                    })
                            .value();
  EXPECT_EQ(count({})[0].Item<float>().value(), 100'000);
}

TEST_F(ClientTest, MistakesInAProgramAreNamed) {
  const absl::StatusOr<Program> program = session_.Define(1, [](const std::vector<Tensor>& x) {
    EXPECT_THAT(x[0].Item<float>().status().message(), HasSubstr("inside Session::Define"));
    return std::vector{Call("frobnicate", {x[0]})};
  });
  EXPECT_THAT(program.status().message(), HasSubstr("unknown op 'frobnicate'"));
}

TEST_F(ClientTest, NoGradGuardAllowsWritesToLeaves) {
  const Tensor x = Floats({1}, {1}).RequireGrad();
  x -= 1;
  EXPECT_THAT(session_.Synchronize().message(), HasSubstr("leaf"));
  const NoGradGuard no_grad;
  x -= 0.25;
  EXPECT_EQ(x.Item<float>().value(), 0.75);
  EXPECT_FALSE((x * 2).Describe()->requires_grad);
}

TEST_F(ClientTest, AnErrorNamesItsLineAndSparesTheSession) {
  const Tensor a = Ones(session_, {2, 3});
  const int line = __LINE__ + 1;
  const Tensor bad = Matmul(a, a);
  const absl::Status status = (bad + 1).ToVector<float>().status();
  EXPECT_THAT(status.message(), HasSubstr("matmul: cannot multiply (2, 3) by (2, 3)"));
  EXPECT_THAT(status.message(), HasSubstr(absl::StrCat("client_test.cc:", line)));
  EXPECT_EQ(Sum(a).Item<float>().value(), 6);
  EXPECT_FALSE(bad.Describe().ok());
}

TEST_F(ClientTest, MisuseIsReportedEvenWhereNoResultCarriesIt) {
  const Tensor mine = Ones(session_, {1});
  mine += Ones(Session::Connect(daemon_.address()).value(), {1});
  EXPECT_THAT(session_.Synchronize().message(), HasSubstr("different sessions"));
  EXPECT_FALSE((Tensor() + 1).Describe().ok());
  EXPECT_FALSE(session_.Upload<float>({1, 2, 3}, {2, 2}).ok());
  EXPECT_TRUE(session_.Synchronize().ok());
}

TEST_F(ClientTest, OpsMayHaveSeveralResults) {
  const auto [sorted, order] = Sort(Floats({3, 1, 2}, {3}));
  EXPECT_THAT(order.ToVector<int64_t>().value(), ElementsAre(1, 2, 0));
  EXPECT_THAT(Split(sorted, 2).value()[1].ToVector<float>().value(), ElementsAre(3));
  EXPECT_THAT(Split(sorted, 0).status().message(), HasSubstr("pieces of 0"));
  const std::vector<Tensor> best = Max(Floats({1, 7, 9, 3}, {2, 2}), 1).value();
  EXPECT_THAT(best[0].ToVector<float>().value(), ElementsAre(7, 9));
  EXPECT_THAT(best[1].ToVector<int64_t>().value(), ElementsAre(1, 0));
}

TEST_F(ClientTest, NarrowAndComplexElementsMoveAsTheirOwnTypes) {
  const Tensor bytes = session_.Upload<uint8_t>({200, 3}, {2}).value();
  EXPECT_THAT((bytes + 100).ToVector<uint8_t>().value(), ElementsAre(44, 103));
  const Tensor spectrum = FftFft(Einsum("i->i", {bytes})) * std::complex(0.0, 1.0);
  EXPECT_THAT(spectrum.ToVector<std::complex<float>>().value(),
              ElementsAre(std::complex(0.0F, 203.0F), std::complex(0.0F, 197.0F)));
}

TEST_F(ClientTest, DroppedTensorsAreFreedAndOpsDoNotWait) {
  Tensor x = Zeros(session_, {16});
  for (int i = 0; i < 20'000; ++i) x = x + 1;
  EXPECT_EQ(Sum(x).Item<float>().value(), 16 * 20'000);
  const Stats stats = session_.GetStats().value();
  EXPECT_EQ(stats.round_trips, 1);
  EXPECT_EQ(stats.live_handles, 1);
  EXPECT_EQ(stats.live_bytes, 16 * sizeof(float));
}

TEST_F(ClientTest, ThreadsShareASession) {
  const Tensor total = Zeros(session_, {});
  {
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int i = 0; i < 200; ++i) EXPECT_GT((total += 1).Item<float>().value(), i);
      });
    }
  }
  EXPECT_EQ(total.Item<float>().value(), 800);
}

TEST_F(ClientTest, PublishedTensorsOutliveTheirSessionAndAreReadOnly) {
  {
    const Session other = Session::Connect(daemon_.address()).value();
    ASSERT_TRUE(other.Publish("one", Ones(other, {2})).ok());
    ASSERT_TRUE(
        other.Publish("map", TensorMap{{"a", Zeros(other, {})}, {"b", Ones(other, {})}}).ok());
    EXPECT_THAT(session_.Publish("x", Ones(other, {})).message(), HasSubstr("another session"));
  }
  EXPECT_THAT(session_.Published().value(), ElementsAre("map", "one"));
  EXPECT_EQ(session_.LookupMap("map")->at("b").Item<float>().value(), 1);
  EXPECT_THAT(session_.Lookup("map").status().message(), HasSubstr("LookupMap"));
  const Tensor one = session_.Lookup("one").value();
  one += 1;
  EXPECT_THAT(session_.Synchronize().message(), HasSubstr("read-only"));
  ASSERT_TRUE(session_.Unpublish("one").ok());
  EXPECT_TRUE(absl::IsNotFound(session_.Lookup("one").status()));
  EXPECT_THAT(one.ToVector<float>().value(), ElementsAre(1, 1));
}

TEST_F(ClientTest, CancellingSparesFinishedTensors) {
  const Tensor one = Ones(session_, {1});
  ASSERT_TRUE(session_.Synchronize().ok());
  const Tensor endless = Sum(Expand(one, {int64_t{1} << 50}));
  ASSERT_TRUE(session_.Cancel().ok());
  EXPECT_TRUE(absl::IsAborted(endless.Item<float>().status()));
  EXPECT_EQ((one + 1).Item<float>().value(), 2);
}

TEST_F(ClientTest, ADeadDaemonIsAnErrorAndNotAHang) {
  Tensor x = Ones(session_, {2});
  daemon_.Kill();
  for (int i = 0; i < 100'000; ++i) x = x + 1;
  EXPECT_TRUE(absl::IsUnavailable(x.ToVector<float>().status()));
  EXPECT_THAT(Session::Connect(daemon_.address()).status().message(), HasSubstr("cannot connect"));
}

}  // namespace
}  // namespace tensord
