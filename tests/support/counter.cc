// A C++ client for the Python tests to disturb: `counter STEPS`. It uploads 4 MiB of zeros, adds
// one in place for each step, and prints the least and the greatest element of what it downloads.
#include <algorithm>
#include <iostream>
#include <string>
#include <vector>

#include "tensord/tensord.h"

namespace td = tensord;

namespace {

absl::Status Count(int steps) {
  constexpr int64_t kCount = 1 << 20;
  const absl::StatusOr<td::Session> session = td::Session::Connect();
  if (!session.ok()) return session.status();
  const absl::StatusOr<td::Tensor> large =
      session->Upload<float>(std::vector<float>(kCount), {kCount});
  if (!large.ok()) return large.status();
  const td::Tensor small = td::Zeros(*session, {4096});
  for (int step = 1; step <= steps; ++step) {
    small += 1;
    if (step % 10 != 0) continue;
    const absl::StatusOr<std::vector<float>> seen = small.ToVector<float>();
    if (!seen.ok()) return seen.status();
    if (seen->back() != static_cast<float>(step)) return absl::DataLossError("a step went astray");
  }
  const auto values = (*large + td::Mean(small)).ToVector<float>();
  if (!values.ok()) return values.status();
  std::cout << std::ranges::min(*values) << " " << std::ranges::max(*values) << "\n";
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status status =
      argc == 2 ? Count(std::stoi(argv[1])) : absl::InvalidArgumentError("usage: counter STEPS");
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
