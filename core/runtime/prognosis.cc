#include "core/runtime/prognosis.h"

#include <algorithm>
#include <iterator>
#include <variant>

namespace tensord {
namespace {

bool HasFailed(const SharedOutcome& outcome) { return outcome && !outcome->error.ok(); }

}  // namespace

Prognosis::Prognosis(FaultLog& log, const Launch& kernel, absl::Span<const Launch> window,
                     absl::Span<const int> members) {
  // For each write that will be seen, the checks whose failure makes it not matter.
  absl::InlinedVector<SharedOutcome, 4> excuses;
  auto guard = [&](const SharedOutcome& source, const SharedOutcome& target) {
    std::vector<uint64_t> own, all;
    std::ranges::set_difference(log.OpenChecks(source), log.OpenChecks(target),
                                std::back_inserter(own));
    if (std::ranges::includes(guards_, own)) return;
    std::ranges::set_union(guards_, own, std::back_inserter(all));
    guards_ = std::move(all);
  };
  for (const int member : members) {
    const Launch& launch = window[member];
    SharedOutcome source;
    for (const std::shared_ptr<Storage>& input : launch.reads) {
      if (input) source = log.Join(source, OutcomeOf(*input));
    }
    // Its peers must not be given what has failed.
    if (std::holds_alternative<CollectiveKernel>(launch.task.kernel)) guard(source, nullptr);
    for (size_t o = 0; o < launch.writes.size(); ++o) {
      Storage& storage = *launch.writes[o];
      const SharedOutcome target = OutcomeOf(storage);
      const bool is_whole = !target || Covers(launch.task.outputs[o], storage);
      SharedOutcome result = is_whole ? source : log.Join(target, source);
      if (HasFailed(result)) {
        failure_ = std::move(result);
        return;
      }
      if (launch.preserves && !HasFailed(target)) {
        guard(source, target);
        excuses.push_back(result);
        if (log.HasSucceeded(result)) {
          result = nullptr;
        } else {
          // The target might be cured, or be kept as it is, failed or not.
          must_wait_ |= !std::ranges::includes(log.OpenChecks(result), log.OpenChecks(target));
          result = target;
        }
      } else if (members.size() > 1 && std::ranges::count(kernel.writes, launch.writes[o]) > 0) {
        excuses.push_back(result);
      }
      Set(storage, std::move(result));
    }
  }
  if (guards_.empty() || members.size() == 1) return;
  must_wait_ |= MapOf(kernel).combine || !std::ranges::all_of(excuses, [&](const auto& excuse) {
                  return std::ranges::includes(log.OpenChecks(excuse), guards_);
                });
}

void Prognosis::Apply() {
  for (auto& [storage, outcome] : outcomes_) storage->set_outcome(std::move(outcome));
}

const SharedOutcome& Prognosis::OutcomeOf(const Storage& storage) const {
  for (auto each = outcomes_.rbegin(); each != outcomes_.rend(); ++each) {
    if (each->first == &storage) return each->second;
  }
  return storage.outcome();
}

void Prognosis::Set(Storage& storage, SharedOutcome outcome) {
  outcomes_.emplace_back(&storage, std::move(outcome));
}

}  // namespace tensord
