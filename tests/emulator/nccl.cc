// Stands in for libnccl. Ranks talk over loopback, whether they are in one process or in two.
//
// A call is queued on its stream, and begins only when the emulated GPU gets there. It then holds
// that stream up until its peers have done their part. As on a real GPU, ranks that disagree break
// the context, and a rank that is missing is waited for until the communicator is aborted.
#include <nccl.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <memory>
#include <numeric>
#include <string>
#include <vector>

#include "core/types/element.h"
#include "tests/emulator/machine.h"
#include "tests/emulator/mesh.h"

using namespace emulator;

struct ncclComm {
  int device, rank, size;
  std::shared_ptr<Mesh> mesh;
  int polls_until_queued = 0;
};

namespace {

using Messages = std::vector<std::string>;

// One call: what it sends to which ranks, from which it receives, and what it makes of that.
struct Call {
  ncclComm* comm;
  Stream* stream;
  std::string signature;  // Equal at both ends of each message.
  std::vector<Use> uses;
  std::vector<std::pair<int, Use>> sends;
  std::vector<int> sources;
  std::function<void(const Messages&)> finish = [](const Messages&) {};
};

thread_local int group_depth = 0;
thread_local std::vector<Call> group;

tensord::DType DTypeOf(ncclDataType_t type) {
  using enum tensord::DType;
  static constexpr tensord::DType kTypes[] = {kInt8,   kUInt8,   kInt32,   kUInt32,  kInt64,
                                              kUInt64, kFloat16, kFloat32, kFloat64, kBFloat16};
  return kTypes[type];
}

Use At(const void* data, int64_t bytes, bool writes, const ncclComm& comm) {
  return {reinterpret_cast<uintptr_t>(data), bytes, writes, comm.device};
}

// In the order of the ranks, so that all get the same bits.
void Reduce(const Messages& parts, ncclDataType_t type, ncclRedOp_t op, char* output) {
  tensord::VisitStoredType(DTypeOf(type), [&]<typename T>(T element) {
    using Wide = std::conditional_t<std::is_integral_v<T>, T, double>;
    for (size_t at = 0; at < parts[0].size(); at += sizeof(T)) {
      Wide total = 0;
      for (const std::string& part : parts) {
        std::memcpy(&element, &part[at], sizeof(T));
        const Wide x = tensord::Convert<Wide>(element);
        total = &part == &parts[0] ? x
                : op == ncclProd   ? total * x
                : op == ncclMax    ? std::max(total, x)
                : op == ncclMin    ? std::min(total, x)
                                   : total + x;
      }
      element = tensord::Convert<T>(op == ncclAvg ? Wide(total / static_cast<Wide>(parts.size()))
                                                  : total);
      std::memcpy(output + at, &element, sizeof(T));
    }
  });
}

CUresult Queue(Machine& machine, std::vector<Call> calls) {
  Work work = {"nccl", {}, [] {}};
  for (const Call& call : calls) {
    if (call.comm->device != Machine::Current() || call.stream != calls[0].stream)
      return machine.Violation("NCCL is called outside its context, or on two streams at once");
    if (!call.comm->mesh->is_connected() || call.comm->polls_until_queued > 0)
      return machine.Violation("a communicator is used while it is in progress");
    work.uses.insert(work.uses.end(), call.uses.begin(), call.uses.end());
  }
  Stream& stream = *calls[0].stream;
  const std::shared_ptr<Mesh> mesh = calls[0].comm->mesh;
  calls[0].comm->polls_until_queued = 1;
  work.is_ready = [&machine, mesh, calls = std::move(calls), has_sent = false,
                   received = std::vector<Messages>()]() mutable {
    if (mesh->is_aborted()) return true;
    if (!std::exchange(has_sent, true)) {
      for (const Call& call : calls) {
        for (const auto& [peer, use] : call.sends)
          mesh->Send(peer,
                     call.signature + ";" + std::string(Machine::OnHost(use.address), use.bytes));
      }
    }
    received.resize(calls.size());
    bool is_done = true;
    for (size_t c = 0; c < calls.size(); ++c) {
      const Call& call = calls[c];
      for (Messages& got = received[c]; got.size() < call.sources.size();) {
        const std::optional<std::string> message = mesh->Receive(call.sources[got.size()]);
        if (!message) break;
        if (!message->starts_with(call.signature + ";")) {
          machine.Violation("the ranks of a communicator make different calls");
          return true;
        }
        got.push_back(message->substr(call.signature.size() + 1));
        if (got.size() == call.sources.size()) call.finish(got);
      }
      is_done &= received[c].size() == call.sources.size();
    }
    return is_done;
  };
  return machine.Enqueue(stream, std::move(work));
}

ncclResult_t Add(Call call) {
  ncclGroupStart();
  group.push_back(std::move(call));
  return ncclGroupEnd();
}

// Every rank gives every rank `bytes` of its input, `stride` further on for each.
Call AllToAll(const char* name, const void* input, int64_t bytes, int64_t stride, Use output,
              ncclComm* comm, cudaStream_t stream) {
  Call call = {comm,
               reinterpret_cast<Stream*>(stream),
               name + std::to_string(bytes),
               {At(input, bytes + stride * (comm->size - 1), false, *comm), output}};
  for (int rank = 0; rank < comm->size; ++rank) {
    call.sends.emplace_back(
        rank, At(static_cast<const char*>(input) + rank * stride, bytes, false, *comm));
    call.sources.push_back(rank);
  }
  return call;
}

ncclResult_t AddReduction(const char* name, const void* input, void* output, size_t count,
                          bool scatters, ncclDataType_t type, ncclRedOp_t op, ncclComm* comm,
                          cudaStream_t stream) {
  const int64_t bytes = static_cast<int64_t>(count) * tensord::SizeOf(DTypeOf(type));
  const Use written = At(output, bytes, true, *comm);
  Call call = AllToAll(name, input, bytes, scatters ? bytes : 0, written, comm, stream);
  call.signature += " " + std::to_string(type) + " " + std::to_string(op);
  call.finish = [=](const Messages& parts) {
    Reduce(parts, type, op, Machine::OnHost(written.address));
  };
  return Add(std::move(call));
}

}  // namespace

const char* ncclGetErrorString(ncclResult_t result) {
  return result == ncclRemoteError ? "remote process exited or there was a network error"
                                   : "invalid usage";
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  *id = {};
  Mesh::Rendezvous().copy(id->internal, sizeof(id->internal) - 1);
  return ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* comm, int size, ncclUniqueId id, int rank,
                                    ncclConfig_t* config) {
  if (config->blocking != 0 || Machine::Current() < 0) return ncclInvalidUsage;
  const std::string address(id.internal, strnlen(id.internal, sizeof(id.internal)));
  *comm = new ncclComm{Machine::Current(), rank, size, Mesh::Join(address, rank, size)};
  return ncclInProgress;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* state) {
  const bool is_busy =
      !comm->mesh->is_connected() || std::exchange(comm->polls_until_queued, 0) > 0;
  *state = comm->mesh->is_broken() ? ncclRemoteError : is_busy ? ncclInProgress : ncclSuccess;
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  comm->mesh->Abort();
  delete comm;
  return ncclSuccess;
}

ncclResult_t ncclGroupStart() {
  ++group_depth;
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  if (--group_depth > 0 || group.empty()) return ncclSuccess;
  const CUresult queued =
      Machine::Call([](Machine& machine) { return Queue(machine, std::exchange(group, {})); });
  group.clear();
  return queued == CUDA_SUCCESS ? ncclInProgress : ncclUnhandledCudaError;
}

ncclResult_t ncclSend(const void* input, size_t count, ncclDataType_t type, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
  const Use read =
      At(input, static_cast<int64_t>(count) * tensord::SizeOf(DTypeOf(type)), false, *comm);
  return Add({comm,
              reinterpret_cast<Stream*>(stream),
              std::to_string(read.bytes),
              {read},
              {{peer, read}}});
}

ncclResult_t ncclRecv(void* output, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  const Use written =
      At(output, static_cast<int64_t>(count) * tensord::SizeOf(DTypeOf(type)), true, *comm);
  return Add(
      {comm,
       reinterpret_cast<Stream*>(stream),
       std::to_string(written.bytes),
       {written},
       {},
       {peer},
       [=](const Messages& got) { got[0].copy(Machine::OnHost(written.address), written.bytes); }});
}

ncclResult_t ncclAllReduce(const void* input, void* output, size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
  return AddReduction("all-reduce", input, output, count, false, type, op, comm, stream);
}

ncclResult_t ncclReduceScatter(const void* input, void* output, size_t count, ncclDataType_t type,
                               ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
  return AddReduction("reduce-scatter", input, output, count, true, type, op, comm, stream);
}

ncclResult_t ncclBroadcast(const void* input, void* output, size_t count, ncclDataType_t type,
                           int root, ncclComm_t comm, cudaStream_t stream) {
  const int64_t bytes = static_cast<int64_t>(count) * tensord::SizeOf(DTypeOf(type));
  const Use written = At(output, bytes, true, *comm);
  Call call = AllToAll("broadcast", input, bytes, 0, written, comm, stream);
  call.signature += " " + std::to_string(root);
  call.finish = [=](const Messages& got) {
    got[root].copy(Machine::OnHost(written.address), bytes);
  };
  return Add(std::move(call));
}

ncclResult_t ncclAllGather(const void* input, void* output, size_t count, ncclDataType_t type,
                           ncclComm_t comm, cudaStream_t stream) {
  const int64_t bytes = static_cast<int64_t>(count) * tensord::SizeOf(DTypeOf(type));
  const Use written = At(output, bytes * comm->size, true, *comm);
  Call call = AllToAll("all-gather", input, bytes, 0, written, comm, stream);
  call.finish = [=](const Messages& parts) {
    char* place = Machine::OnHost(written.address);
    for (const std::string& part : parts) place += part.copy(place, bytes);
  };
  return Add(std::move(call));
}
