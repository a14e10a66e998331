// Two ranks in one C++ client. Each starts with two copies of its rank plus one, and the program
// prints what each has after all-reduce, broadcast, all-gather, reduce-scatter and an exchange.
#include <iostream>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tensord/tensord.h"

namespace td = tensord;

namespace {

std::vector<td::Tensor> TakePart(const td::Session& session, const td::Group::Id& id, int rank) {
  const std::string device = absl::StrCat("cuda:", rank);
  const td::Group group(session, id, rank, 2, device);
  auto own = [&](int64_t count) {
    return td::Ones(session, {count}, td::DType::kFloat32, device) * (rank + 1);
  };
  std::vector<td::Tensor> results = {own(2), own(2), own(4), own(2), own(2)};
  group.AllReduce(results[0]);
  group.Broadcast(results[1], 1);
  group.AllGather(results[2], own(2));
  group.ReduceScatter(results[3], results[2]);
  group.Exchange({{own(2), 1 - rank}}, {{results[4], 1 - rank}});
  return results;
}

absl::Status Run() {
  const absl::StatusOr<td::Session> first = td::Session::Connect(), second = td::Session::Connect();
  if (!first.ok() || !second.ok()) return first.ok() ? second.status() : first.status();
  const absl::StatusOr<td::Group::Id> id = td::Group::NewId(*first, "cuda:0");
  if (!id.ok()) return id.status();
  for (const auto& results : {TakePart(*first, *id, 0), TakePart(*second, *id, 1)}) {
    std::vector<std::string> texts;
    for (const td::Tensor& result : results) {
      const absl::StatusOr<std::vector<float>> values = result.ToVector<float>();
      if (!values.ok()) return values.status();
      texts.push_back(absl::StrJoin(*values, " "));
    }
    std::cout << absl::StrJoin(texts, " | ") << "\n";
  }
  return absl::OkStatus();
}

}  // namespace

int main() {
  const absl::Status status = Run();
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
