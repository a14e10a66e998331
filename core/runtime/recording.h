// The launches of one run of a program, as fusion left them, kept to be replayed on other tensors.
#ifndef CORE_RUNTIME_RECORDING_H_
#define CORE_RUNTIME_RECORDING_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "core/device/sequence.h"
#include "core/runtime/fault_log.h"
#include "core/tensor/launch.h"
#include "core/tensor/tensor.h"

namespace tensord {

// Memory is named by blocks. The first are the storages of the tensors that the run was given. Each
// of the others holds one new storage after another.
struct Recording {
  struct Given {
    bool is_used = false;  // Of several tensors with one storage, only the first is.
    bool is_written = false;
    uint64_t versions = 0;    // How many in-place writes its storage counts.
    std::vector<int> faults;  // Those on which its new contents depend.
  };

  struct Result {
    int block;
    Region region;
    std::vector<int> faults;
  };

  Device* device = nullptr;
  std::shared_ptr<Sequence> sequence;  // On the device's compute stream.
  int64_t launches = 0;
  std::vector<FaultLog::Meaning> faults;
  std::vector<Given> given;
  std::vector<int64_t> new_bytes;  // The size of each block after the given ones.
  std::vector<Result> results;
  int64_t bytes = 0;  // About how much memory all this takes.
};

// Makes a Recording from the launches that the scheduler dispatches.
class Recorder {
 public:
  // Make it before the run.
  explicit Recorder(absl::Span<const Tensor> given);

  // Call it before the first launch, when no check of `log` is open. None may close until Finish.
  void Begin(const FaultLog& log);
  // The launch's operands have their addresses.
  void Note(const Launch& launch, absl::Span<const uint64_t> guards);
  // Null if the launches use a storage that they were neither given nor have made. They must all
  // have run on `stream`, of `device`.
  std::shared_ptr<const Recording> Finish(absl::Span<const Tensor> results, Device& device,
                                          Stream& stream) &&;

 private:
  // A storage. Until Finish, steps have its number in place of its block's.
  struct Value {
    int64_t bytes = 0;
    int last_use = -1;
    int donor = SequenceStep::kNone;  // The value whose memory it took.
    int block = SequenceStep::kNone;
  };

  int NoteRead(const Storage& storage);
  int NoteWrite(const Launch& launch, size_t output, absl::Span<const int> reads);
  std::vector<int> FaultsOf(absl::Span<const uint64_t> checks) const;
  int NewValue(const Storage& storage);
  int NewBlock(int64_t bytes);
  void AssignBlocks();
  bool IsGiven(int value) const { return value < std::ssize(given_); }

  const absl::Span<const Tensor> given_;
  const FaultLog* log_ = nullptr;
  uint64_t first_check_ = 0;
  Recording recording_;
  std::vector<SequenceStep> steps_;
  std::vector<Value> values_;
  absl::flat_hash_map<uint64_t, int> numbers_;  // By the storage's serial.
  bool is_complete_ = true;
};

}  // namespace tensord

#endif  // CORE_RUNTIME_RECORDING_H_
