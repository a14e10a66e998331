// The reader of a saved session, on a good image with a few edits. Whatever it accepts must be safe
// to compute on, and nothing may be left of it afterwards.
#include <array>
#include <filesystem>
#include <string>

#include "absl/crc/crc32c.h"
#include "core/cpu/cpu_device.h"
#include "google/protobuf/io/tokenizer.h"
#include "google/protobuf/text_format.h"
#include "server/session/session_lease.h"
#include "server/session/sleepers.h"
#include "tests/fuzz/fuzz_input.h"

namespace tensord::server {
namespace {

using google::protobuf::TextFormat;

constexpr std::array kWords = {"0",
                               "1",
                               "2",
                               "7",
                               "-1",
                               "4096",
                               "9223372036854775807",
                               "base: 1 ",
                               "grad: 2 ",
                               "shape: 0 strides: 0 ",
                               "graph: 2 ",
                               "levels { id: 1 size: 2 stride: 4 } ",
                               "read_only: true "};

constexpr std::string_view kSetUp = R"(
  commands { call { op: "ones" result: 1 args { integers { values: [2, 1024] } } args { name: "requires_grad" flag: true } } }
  commands { call { op: "select" result: 2 args { tensor: 1 } args { integer: 0 } args { integer: 1 } } }
  commands { call { op: "sum" result: 3 args { tensor: 2 } } }
  commands { call { op: "backward" args { tensors { handles: 3 } } } }
  commands { publish { name: "w" tensors: 3 } }
  commands { lookup { name: "w" result: 4 } }
  commands { stage { result: 5 dtype: DATA_TYPE_INT8 shape: 9 } }
  commands { define { program: 6 inputs: 1 outputs: 2 commands { call { op: "neg" result: 2 args { tensor: 1 } } } } }
  commands { synchronize {} }
  commands { call { op: "no_such_op" result: 7 } })";

constexpr std::string_view kUse = R"(
  commands { read { tensor: 1 } } commands { read { tensor: 2 } } commands { read { tensor: 4 } }
  commands { call { op: "zero_" no_grad: true args { tensor: 2 } } }
  commands { call { op: "call_program" result: 20 args { integer: 6 } args { tensors { handles: 2 } } } }
  commands { call { op: "sum" result: 21 args { tensor: 20 } } }
  commands { call { op: "backward" args { tensors { handles: 21 } } } }
  commands { call { op: "backward" args { tensors { handles: 3 } } } }
  commands { stage { result: 5 } } commands { read { tensor: 7 } })";

void Run(Session& session, std::string_view commands) {
  v1::Batch batch;
  fuzz::Require(TextFormat::ParseFromString(commands, &batch));
  Replies replies;
  for (int next = 0; next < batch.commands_size(); replies.Clear())
    next = session.Run(batch.commands(), next, replies);
}

SessionImage GoodImage(SharedResources& shared) {
  SessionLease lease(shared, std::string(kSessionIdDigits, 'a'), {"ann"}, absl::Seconds(1), {});
  Run(lease.session(), kSetUp);
  lease.BeginSleep();
  fuzz::Require(lease.FallAsleep(absl::Minutes(1), absl::InfiniteFuture()).ok());
  return lease.Save().value();
}

// Edits the text of its records, and seals them again. Returns whether they are as they were.
bool Edit(SessionImage& image, fuzz::FuzzInput& input) {
  image::Extent& extent = *image.header.mutable_chunks(0);
  std::string bytes(extent.bytes(), '\0'), text;
  image::Chunk chunk;
  fuzz::Require(image.file->Read(extent.offset(), absl::MakeSpan(bytes)).ok() &&
                chunk.ParseFromString(bytes) && TextFormat::PrintToString(chunk, &text));
  const std::string original = text;
  while (!input.OneIn(4) && !input.empty()) {
    std::string edited = text;
    input.Edit(edited, kWords);
    struct : google::protobuf::io::ErrorCollector {
      void RecordError(int /*line*/, int /*column*/, std::string_view /*message*/) override {}
    } quiet;
    TextFormat::Parser parser;
    parser.RecordErrorsTo(&quiet);
    if (image::Chunk parsed; parser.ParseFromString(edited, &parsed)) {
      text = edited;
      bytes = parsed.SerializeAsString();
    }
  }
  extent.set_offset(image.file->Allocate(std::ssize(bytes)).value());
  extent.set_bytes(std::ssize(bytes));
  extent.set_crc32c(static_cast<uint32_t>(absl::ComputeCrc32c(bytes)));
  fuzz::Require(image.file->Write(extent.offset(), bytes).ok());
  return text == original;
}

void Try(fuzz::FuzzInput input) {
  static Device* const cpu = cpu::NewDevice({.threads = 1, .memory_bytes = 64 << 20}).release();
  const auto folder =
      SpillFolder::Open(std::filesystem::temp_directory_path(), 1 << 30, /*lasts=*/false).value();
  folder->Lift();
  {
    Residents residents({&cpu, 1}, /*quota=*/0);
    SharedResources shared = {.devices = {&cpu, 1}, .residents = residents, .spill = folder.get()};
    SessionImage image = GoodImage(shared);
    std::string header = FormatHeader(image.header);
    fuzz::Require(ParseHeader(header).ok());
    input.Edit(header, kWords);
    ParseHeader(header).IgnoreError();

    const bool is_whole = Edit(image, input);
    const auto lease = SessionLease::Restore(shared, image);
    fuzz::Require(lease.ok() || !is_whole);
    if (lease.ok()) Run((*lease)->session(), kUse);
  }
  fuzz::Require(cpu->allocator().live_bytes() == 0 && folder->bytes() == 0);
}

}  // namespace
}  // namespace tensord::server

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tensord::server::Try({data, size});
  return 0;
}
