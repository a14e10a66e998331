#include "core/device/sequence.h"

#include <utility>

namespace tensord {
namespace {

class CollectedSequence final : public Sequence {
 public:
  CollectedSequence(Stream& stream, std::vector<SequenceStep> steps)
      : stream_(stream), steps_(std::move(steps)) {}

  Event Run(Bindings bindings) override {
    Event last;
    for (const SequenceStep& step : steps_) {
      Task task = step.task;
      bindings.Apply(step.blocks, step.fault, task);
      bindings.ApplyGuards(step.guards, task);
      last = stream_.Collect(std::move(task));
    }
    stream_.EndCollection();
    return last;
  }

 private:
  Stream& stream_;
  const std::vector<SequenceStep> steps_;
};

}  // namespace

std::shared_ptr<Sequence> Stream::NewSequence(std::vector<SequenceStep>&& steps) {
  return std::make_shared<CollectedSequence>(*this, std::move(steps));
}

}  // namespace tensord
