#include "core/fusion/grouping.h"

#include <algorithm>
#include <bitset>
#include <iterator>
#include <utility>
#include <variant>

#include "core/device/loop_nest.h"

namespace tensord {
namespace {

using Launches = std::bitset<Window::kMaxLaunches>;
using enum Window::Role;

// These keep a GPU kernel's parameters and registers within its limits. Each launch counts as three
// instructions at least, which bounds the results that other groups may come to need.
constexpr size_t kMaxInstructions = 128;
constexpr size_t kMaxOperands = 24;
constexpr int kMaxFusedRank = 6;

// The order of a float sum or product depends on how its operands lie. This says whether one more
// operand would leave that order as it is for `reduction` alone, on every device.
bool KeepsOrder(const Launch& reduction, const Region& operand) {
  const Region& summed = reduction.task.inputs[0];
  const Layout* results = &reduction.task.output().layout;
  const DimMask reduced = MapOf(reduction).reduced;
  const LoopNest axes = PlanLoops({&summed.layout, &operand.layout, results}, reduced);
  if (SizeOf(operand.dtype) > SizeOf(summed.dtype) ||
      axes.size() != PlanLoops({&summed.layout, results}, reduced).size())
    return false;
  if (axes.empty() || axes[0].strides[1] == 0) return true;
  return axes[0].strides[1] == 1 && operand.layout.offset % Window::kAlignment == 0 &&
         std::all_of(axes.begin() + 1, axes.end(), [](const Axis& axis) {
           return axis.strides[1] == axis.strides[0] || axis.strides[1] % Window::kAlignment == 0;
         });
}

// Launches are taken in order. Each starts a group, and then tries to join the groups that made its
// inputs. The groups stay a graph without cycles.
class Grouper {
 public:
  explicit Grouper(const Window& window)
      : window_(window), nodes_(window.size()), accesses_(window.storages()) {}

  std::vector<Group> Run() {
    const Launches live = FindLive();
    for (int i = 0; i < window_.size(); ++i) {
      if (live[i]) Add(i);
    }
    for (int i = 0; i < window_.size(); ++i) JoinPostponed(i);
    for (int i = 0; i < window_.size(); ++i) {
      if (live[i] && NodeOf(i).members.back() == i) Emit(i);
    }
    return std::move(groups_);
  }

 private:
  // All but the first three count only in the node that stands for the group.
  struct Node {
    int group = 0;
    Launches readers;    // Of what this launch wrote.
    int postponed = -1;  // A producer that it has yet to try to join.
    std::vector<int> members;
    Launches inside, ancestors;
  };

  struct Accesses {
    int writer = -1;
    std::vector<int> readers;  // Since then.
  };

  Node& NodeOf(int launch) { return nodes_[nodes_[launch].group]; }

  Launches FindLive() const {
    std::vector<bool> needed(window_.storages());
    for (int s = 0; s < window_.storages(); ++s) needed[s] = window_.IsObserved(s);
    Launches live;
    for (int i = window_.size() - 1; i >= 0; --i) {
      const Window::Entry& entry = window_[i];
      live[i] = entry.role >= kFallible || std::ranges::any_of(entry.writes, [&](Window::Use use) {
                  return needed[use.storage];
                });
      if (!live[i]) continue;
      if (entry.writes[0].whole && !entry.preserves) needed[entry.writes[0].storage] = false;
      for (const Window::Use use : entry.reads) {
        if (use.storage >= 0) needed[use.storage] = true;
      }
    }
    return live;
  }

  void Add(int i) {
    const Window::Entry& entry = window_[i];
    Node& node = nodes_[i] = {.group = i, .members = {i}};
    node.inside[i] = true;
    auto follow = [&](int earlier) {
      if (earlier >= 0 && earlier != i)
        node.ancestors |= NodeOf(earlier).inside | NodeOf(earlier).ancestors;
    };
    follow(barrier_);
    if (entry.role == kFallible)
      follow(std::exchange(fallible_, i));  // The first error stays the first.
    if (entry.role == kBarrier) {
      for (int earlier = 0; earlier < i; ++earlier)
        node.ancestors[earlier] = !nodes_[earlier].members.empty();
      barrier_ = i;
    }
    std::vector<int> producers;
    for (const Window::Use use : entry.reads) {
      if (use.storage < 0) continue;
      Accesses& accesses = accesses_[use.storage];
      accesses.readers.push_back(i);
      if (accesses.writer < 0) continue;
      follow(accesses.writer);
      nodes_[accesses.writer].readers[i] = true;
      producers.push_back(accesses.writer);
    }
    for (const Window::Use use : entry.writes) {
      Accesses& accesses = accesses_[use.storage];
      follow(accesses.writer);
      for (const int reader : accesses.readers) follow(reader);
      // What a partial write leaves of the earlier one must be in memory.
      if (!use.whole && accesses.writer >= 0) kept_[accesses.writer] = true;
      // So must what stays if this one is called off, unless both are then called off together.
      if (entry.preserves && accesses.writer >= 0) nodes_[accesses.writer].readers[i] = true;
      accesses = {i};
    }
    if (producers.size() == 1 && Widens(i)) {
      node.postponed = producers[0];
      return;
    }
    for (const int producer : producers) TryMerge(nodes_[producer].group, nodes_[i].group);
    for (const int producer : producers) JoinPostponed(producer);
  }

  // Such a launch, as a cast to a wider dtype, first joins its reader. If that cannot be in one
  // group with its producer, the narrow value is then the one that is stored.
  bool Widens(int i) const {
    const Task& task = window_.launch(i).task;
    return window_[i].role == kMap && task.inputs.size() == 1 &&
           !MapOf(window_.launch(i)).combine &&
           SizeOf(task.output().dtype) > SizeOf(task.inputs[0].dtype);
  }

  void JoinPostponed(int i) {
    const int producer = std::exchange(nodes_[i].postponed, -1);
    if (producer < 0) return;
    TryMerge(nodes_[producer].group, nodes_[i].group);
    JoinPostponed(producer);
  }

  void TryMerge(int into, int from) {
    if (into == from || window_[into].role != kMap || window_[from].role != kMap) return;
    Node &a = nodes_[into], &b = nodes_[from];
    const Launches inside = a.inside | b.inside, ancestors = (a.ancestors | b.ancestors) & ~inside;
    // Merging must not create a cycle, as it would if a launch depended on one group and the other
    // on it.
    for (int i = 0; i < window_.size(); ++i) {
      if (ancestors[i] && (NodeOf(i).ancestors & inside).any()) return;
    }
    std::vector<int> members;
    std::ranges::merge(a.members, b.members, std::back_inserter(members));
    if (!FitsOneKernel(members)) return;
    for (const int member : b.members) nodes_[member].group = into;
    a.members = std::move(members);
    a.inside = inside;
    a.ancestors = ancestors;
    for (int i = 0; i < window_.size(); ++i) {
      if (!inside[i] && (nodes_[i].ancestors & inside).any())
        nodes_[i].ancestors |= inside | ancestors;
    }
  }

  bool FitsOneKernel(const std::vector<int>& members) const {
    struct Operand {
      Window::Use use;
      const Region* region;
      bool loaded = false, written = false, in_register = false;
    };
    std::vector<Operand> operands;
    const Layout& space = window_.launch(members[0]).task.output().layout;
    const Launch* reduction = nullptr;
    size_t instructions = 0;
    // Null if the group writes this storage and would use it as two regions.
    auto find = [&](Window::Use use, const Region& region, bool writes) -> Operand* {
      Operand* found = nullptr;
      for (Operand& known : operands) {
        if (use.storage < 0 || known.use.storage != use.storage) continue;
        if (known.use.region == use.region) {
          found = &known;
        } else if (writes || known.written) {
          return nullptr;
        }
      }
      return found != nullptr ? found : &operands.emplace_back(Operand{use, &region});
    };
    for (const int i : members) {
      const Launch& launch = window_.launch(i);
      if (launch.task.output().layout.shape != space.shape) return false;
      for (size_t r = 0; r < launch.reads.size(); ++r) {
        Operand* read = find(window_[i].reads[r], launch.task.inputs[r], false);
        // Errors are tracked for each storage, so a register may replace only a write of a whole
        // storage.
        if (read == nullptr || (read->written && !read->in_register)) return false;
        read->loaded |= !read->written;
      }
      Operand* write = find(window_[i].writes[0], launch.task.output(), true);
      if (write == nullptr || (write->written && !window_[i].writes[0].whole)) return false;
      write->written = true;
      write->in_register = window_[i].writes[0].whole;
      if (MapOf(launch).combine && std::exchange(reduction, &launch) != nullptr) return false;
      instructions += std::max<size_t>(MapOf(launch).program.instructions().size(), 3);
    }
    size_t in_memory = 0;
    for (const Operand& operand : operands)
      in_memory += operand.loaded + (operand.written && window_.IsObserved(operand.use.storage));
    if (instructions > kMaxInstructions || in_memory > kMaxOperands || space.rank() > kMaxFusedRank)
      return false;
    if (reduction == nullptr || !DependsOnOrder(*reduction)) return true;

    // The order of a sum follows its first input, so one input must have the strides of the summed
    // tensor.
    const Region& summed = reduction->task.inputs[0];
    return summed.layout.IsDense() && summed.layout.offset == 0 &&
           std::ranges::any_of(operands,
                               [&](const Operand& x) {
                                 return x.loaded && x.use.storage >= 0 &&
                                        x.region->layout.strides == summed.layout.strides;
                               }) &&
           std::ranges::all_of(operands, [&](const Operand& x) {
             return x.region == &reduction->task.output() ||
                    (x.use.storage >= 0 && KeepsOrder(*reduction, *x.region));
           });
  }

  void Emit(int launch) {
    const Node& node = NodeOf(launch);
    if ((emitted_ & node.inside).any()) return;
    emitted_ |= node.inside;
    for (int i = 0; i < window_.size(); ++i) {
      if (node.ancestors[i]) Emit(i);
    }
    Group& group = groups_.emplace_back(Group{node.members});
    for (const int i : node.members) {
      const int storage = window_[i].writes[0].storage;
      const bool is_final = accesses_[storage].writer == i && window_.IsObserved(storage);
      if (is_final || kept_[i] || (nodes_[i].readers & ~node.inside).any())
        group.stored.push_back(i);
    }
  }

  const Window& window_;
  std::vector<Node> nodes_;
  std::vector<Accesses> accesses_;    // For each storage.
  int fallible_ = -1, barrier_ = -1;  // The latest of each.
  Launches kept_, emitted_;
  std::vector<Group> groups_;
};

}  // namespace

std::vector<Group> FormGroups(const Window& window) { return Grouper(window).Run(); }

}  // namespace tensord
