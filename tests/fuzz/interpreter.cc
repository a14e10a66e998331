// The command interpreter. Whatever the commands, it must not crash, must stop when it is told to,
// must still compute afterwards, and must give all its memory back.
#include <thread>

#include "absl/synchronization/notification.h"
#include "core/cpu/cpu_device.h"
#include "server/session/session.h"
#include "tests/fuzz/command_generator.h"

namespace tensord::fuzz {
namespace {

using server::Session;

// A view may have 2^57 elements, so there is no end to some programs.
constexpr absl::Duration kPatience = absl::Milliseconds(250);

v1::Reply Run(Session& session, const v1::Command& command) {
  server::Commands commands;
  *commands.Add() = command;
  server::Replies replies;
  Require(session.Run(commands, 0, replies) == 1);
  const bool has_reply = command.has_call() ? command.call().describe() : !command.has_release();
  Require(replies.size() == has_reply);
  return has_reply ? replies[0] : v1::Reply();
}

void Recover(Session& session) {
  v1::Command command;
  command.mutable_recover();
  Require(!Run(session, command).has_error());
}

void Transfer(Session& session, FuzzInput& input, uint64_t handle) {
  v1::UploadHeader header;
  header.set_result(handle);
  header.set_offset(input.OneIn(8) ? input.Below(16) - 4 : 0);
  auto next = [&](std::string& piece) {
    piece.assign(input.Below(40), '\1');
    return !input.OneIn(3) && !input.empty();
  };
  session.Upload(header, next).IgnoreError();
  v1::DownloadRequest request;
  request.set_tensor(handle);
  request.set_offset(header.offset());
  request.set_limit(input.OneIn(4) ? input.Below(16) - 4 : 0);
  session.Download(request, [](const std::string&) { return true; }).IgnoreError();
}

void Play(Session& session, FuzzInput& input) {
  absl::Notification ended;
  const std::jthread timer([&] {
    while (!ended.WaitForNotificationWithTimeout(kPatience)) session.Interrupt();
  });
  CommandGenerator generator(input);
  while (!input.empty()) {
    generator.Learn(Run(session, generator.Next()));
    if (!input.OneIn(32)) continue;
    if (input.OneIn(4)) {
      session.Interrupt();
      Recover(session);
    } else {
      Transfer(session, input, generator.AnyHandle());
    }
  }
  v1::Command command;
  command.mutable_synchronize();
  Run(session, command);
  ended.Notify();
}

void CheckThatItComputes(Session& session) {
  session.Interrupt();
  Recover(session);
  v1::Command command;
  command.mutable_synchronize();
  Run(session, command);
  v1::Call& call = *command.mutable_call();
  call.set_op("neg");
  call.set_result(7);
  call.add_args()->mutable_literal()->add_integers(5);
  Run(session, command);
  command.mutable_read()->set_tensor(7);
  const v1::Reply reply = Run(session, command);
  Require(reply.has_error()
              ? reply.error().code() == static_cast<int>(absl::StatusCode::kResourceExhausted)
              : reply.tensor().integers(0) == -5);
}

void Try(FuzzInput input) {
  static Device* const cpu = cpu::NewDevice({.threads = 2, .memory_bytes = 64 << 20}).release();
  {
    server::Residents residents({&cpu, 1}, /*quota=*/0);
    server::SharedResources shared = {
        .devices = {&cpu, 1}, .residents = residents, .fuses = !input.OneIn(8)};
    Session session(shared, "user");
    Play(session, input);
    CheckThatItComputes(session);
  }
  Require(cpu->allocator().live_bytes() == 0);
}

}  // namespace
}  // namespace tensord::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tensord::fuzz::Try({data, size});
  return 0;
}
