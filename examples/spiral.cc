// Trains a small network to tell two interlocked spirals apart.
//
//   spiral [ADDRESS]
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <numbers>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tensord/tensord.h"

namespace {

namespace td = tensord;

constexpr int kPoints = 400, kHidden = 64, kSteps = 1500;
constexpr double kLearningRate = 0.1, kMomentum = 0.9;

absl::Status Train(const td::Session& session) {
  std::vector<float> points;
  std::vector<int64_t> arms;
  for (int i = 0; i < kPoints; ++i) {
    const double radius = 0.2 + 2.0 * i / kPoints,
                 angle = std::numbers::pi * (1.5 * radius + i % 2);
    points.push_back(radius * std::cos(angle));
    points.push_back(radius * std::sin(angle));
    arms.push_back(i % 2);
  }
  const absl::StatusOr<td::Tensor> x = session.Upload<float>(points, {kPoints, 2});
  const absl::StatusOr<td::Tensor> y = session.Upload<int64_t>(arms, {kPoints});
  if (!x.ok()) return x.status();
  if (!y.ok()) return y.status();

  session.ManualSeed(0);
  const std::vector<td::Tensor> weights = {
      (td::Randn(session, {kHidden, 2}) * 2).RequireGrad(),
      (td::Randn(session, {kHidden}) * 2).RequireGrad(),
      td::Zeros(session, {2, kHidden}).RequireGrad(),
  };
  std::vector<td::Tensor> velocities;
  velocities.reserve(weights.size());
  for (const td::Tensor& weight : weights) velocities.push_back(td::ZerosLike(weight));
  auto model = [&] {
    return td::Linear(td::Tanh(td::Linear(*x, weights[0], weights[1])), weights[2]);
  };

  for (int step = 1; step <= kSteps; ++step) {
    const td::Tensor loss = td::CrossEntropy(model(), *y);
    loss.Backward();
    const td::NoGradGuard no_grad;
    for (size_t i = 0; i < weights.size(); ++i) {
      velocities[i] = kMomentum * velocities[i] + weights[i].Grad();
      weights[i] -= kLearningRate * velocities[i];
      weights[i].ClearGrad();
    }
    if (step % 250 != 0) continue;
    // Only a read waits for the daemon, and that is where any error so far comes out.
    const absl::StatusOr<float> value = loss.Item<float>();
    if (!value.ok()) return value.status();
    std::printf("step %4d  loss %.4f\n", step, *value);
  }

  const absl::StatusOr<int64_t> right = td::Sum(td::Eq(td::Argmax(model(), 1), *y)).Item<int64_t>();
  if (right.ok()) std::printf("training accuracy: %.1f%%\n", 100.0 * *right / kPoints);
  return right.status();
}

}  // namespace

int main(int argc, char** argv) {
  const absl::StatusOr<td::Session> session = td::Session::Connect(argc > 1 ? argv[1] : "");
  const absl::Status status = session.ok() ? Train(*session) : session.status();
  if (!status.ok()) std::fprintf(stderr, "%s\n", status.ToString().c_str());
  return status.ok() ? 0 : 1;
}
