#include "tensord/program.h"

#include <algorithm>
#include <utility>

#include "client/cpp/call.h"
#include "tensord/session.h"

namespace tensord {

absl::StatusOr<Program> Session::Define(int inputs, Program::Body body) const {
  internal::Recording recording(connection_);
  std::vector<Tensor> arguments(std::max(inputs, 0));
  recording.NewValues(absl::MakeSpan(arguments));
  v1::Define piece, last;
  for (const Tensor& output : body(arguments)) last.add_outputs(recording.Use(output));
  if (!recording.status.ok()) return recording.status;

  Program program;
  program.handle_ = std::make_shared<internal::Handle>(connection_, connection_->ReserveHandles(1));
  program.captured_ = recording.captured;
  program.outputs_ = last.outputs_size();
  arguments.insert(arguments.end(), program.captured_.begin(), program.captured_.end());
  for (const Tensor& input : arguments) piece.add_inputs(recording.Use(input));
  auto send = [&](bool more) {
    piece.set_program(program.handle_->id);
    piece.set_more(more);
    return connection_
        ->Ask([&](v1::Command& command) { *command.mutable_define() = std::exchange(piece, {}); })
        .status();
  };
  size_t bytes = 0;
  for (v1::Command& command : recording.commands) {
    bytes += command.ByteSizeLong();
    if (bytes > internal::kPieceBytes) {
      if (absl::Status sent = send(/*more=*/true); !sent.ok()) return sent;
      bytes = command.ByteSizeLong();
    }
    *piece.add_commands() = std::move(command);
  }
  piece.MergeFrom(last);
  if (absl::Status sent = send(/*more=*/false); !sent.ok()) return sent;
  return program;
}

std::vector<Tensor> Program::operator()(std::vector<Tensor> inputs, Site site) const {
  inputs.insert(inputs.end(), captured_.begin(), captured_.end());
  std::vector<Tensor> results(outputs_);
  internal::Invoke(handle_->connection, "call_program", {static_cast<int64_t>(handle_->id), inputs},
                   site, absl::MakeSpan(results));
  return results;
}

}  // namespace tensord
