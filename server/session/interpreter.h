#ifndef SERVER_SESSION_INTERPRETER_H_
#define SERVER_SESSION_INTERPRETER_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "core/ops/table.h"
#include "core/program/program.h"
#include "server/session/handle_table.h"
#include "server/session/image_writer.h"
#include "server/session/wire.h"
#include "tensord/v1/tensor_service.pb.h"

namespace tensord::server {

// Runs a session's calls of ops, and registers its programs. Not thread-safe.
class Interpreter {
 public:
  // A program may have `max_program` commands, and as many values.
  Interpreter(Context& context, HandleTable& handles, int64_t max_program)
      : context_(context), handles_(handles), max_program_(max_program) {}

  // Binds the results to their handles. Adds a reply only if the call asks for a description.
  absl::Status Run(const v1::Call& call, Replies& replies);
  // For the failure of a call that gets no reply: keeps it as a late error, and passes it on to
  // the call's results.
  void Defer(const v1::Call& call, const absl::Status& error);
  // Whether an argument is the result of a call that was refused.
  bool UsesFailedResult(const v1::Call& call) const;

  // A program whose definition fails is dropped.
  absl::Status Define(const v1::Define& define);
  void ReleaseProgram(uint64_t handle);
  absl::Status SavePrograms(ImageWriter& writer) const;

  // Whether the tape has grown since the last backward pass. Thread-safe.
  bool has_open_tape() const { return has_open_tape_.load(std::memory_order_relaxed); }

 private:
  struct Definition {
    Definition(HandleTable& handles, uint64_t handle, std::unique_ptr<Program> program,
               Overhead& overhead)
        : reservation(handles, handle), draft(std::move(program)), charge(overhead, 0) {}

    HandleTable::Reservation reservation;
    std::unique_ptr<Program> draft;   // Null once the program is complete, and in the context.
    std::vector<std::string> source;  // Its encoded commands, for when the session is saved.
    Overhead::MemoryCharge charge;
  };

  void Spoil(const Op& op, const v1::Call& call, const absl::Status& error);
  absl::Status Extend(std::unique_ptr<Program>& draft, const v1::Define& define);
  absl::StatusOr<Program::Step> DecodeStep(const v1::Command& command);
  absl::StatusOr<Tensor> Find(const v1::View& view) const;
  absl::Status Decode(const v1::Argument& argument, Value& value);

  Context& context_;
  HandleTable& handles_;
  const int64_t max_program_;
  absl::node_hash_map<uint64_t, Definition> definitions_;
  std::atomic<bool> has_open_tape_ = false;
};

}  // namespace tensord::server

#endif  // SERVER_SESSION_INTERPRETER_H_
