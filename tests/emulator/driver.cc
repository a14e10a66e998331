// Stands in for libcuda. It has no call that waits for a whole device, and no managed memory, so a
// back end that needed either would fail to load it.
#include <cuda.h>

#include <atomic>
#include <cstdio>
#include <cstring>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tests/emulator/host_kernel.h"
#include "tests/emulator/machine.h"
#include "tests/emulator/trace.h"

using emulator::Machine;
using emulator::Role;
using emulator::Setting;
using emulator::Use;

struct CUctx_st {
  int device;
};

struct CUevent_st {
  int device;
  bool sleeps;
  bool follows_kernel = false;
  emulator::Clock clock;
};

struct CUfunc_st {
  emulator::HostKernel kernel;
  int device;
  std::string source, name;
  int queued = 0;
  bool unloaded = false;
};

struct CUmod_st : CUfunc_st {};

struct CUgraph_st {
  std::vector<emulator::Work> nodes;
};

struct CUgraphExec_st : CUgraph_st {};

namespace {

constexpr int kMaxParameterBytes = 4096;

CUctx_st contexts[emulator::kDevices] = {{0}, {1}};

emulator::Stream& Of(CUstream stream) { return *reinterpret_cast<emulator::Stream*>(stream); }

template <typename T, typename Value>
CUresult Give(T* out, Value value) {
  *out = std::move(value);
  return CUDA_SUCCESS;
}

CUresult InContext(const std::function<CUresult(Machine&)>& body) {
  return Machine::Current() < 0 ? CUDA_ERROR_INVALID_CONTEXT : Machine::Call(body);
}

// For the calls that a captured stream does not allow.
CUresult Uncaptured(CUstream stream, const std::function<CUresult(Machine&)>& body) {
  return InContext([&](Machine& machine) {
    return Of(stream).captured ? machine.Violation("a captured stream takes part in a wait")
                               : body(machine);
  });
}

void LogGraph(const char* what) {
  if (Setting("LOG_GRAPHS")) std::fprintf(stderr, "emulated GPU: graph %s\n", what);
}

CUresult CopyWithHost(CUstream stream, const Use& device, void* host) {
  return InContext([&](Machine& machine) {
    if (!machine.IsPinned(host, device.bytes))
      return machine.Violation("a copy uses host memory that is not pinned");
    return machine.Enqueue(Of(stream), {"", {device}, [=] {
                                          void* memory = Machine::OnHost(device.address);
                                          device.writes ? std::memcpy(memory, host, device.bytes)
                                                        : std::memcpy(host, memory, device.bytes);
                                        }});
  });
}

// The arguments as they were at the launch, with device addresses made usable on the host.
struct Captured {
  std::vector<std::vector<char>> values;
  std::vector<Use> uses;
  int bytes = 0;
};

Captured Capture(const Machine& machine, const CUfunc_st& function, void** arguments) {
  Captured captured;
  for (const emulator::Parameter* parameter = function.kernel.parameters(); parameter->bytes != 0;
       ++parameter) {
    const char* argument = static_cast<const char*>(*arguments++);
    char* value = captured.values.emplace_back(argument, argument + parameter->bytes).data();
    captured.bytes += parameter->bytes;
    if (parameter->role == Role::kValue) continue;
    char*& pointer = *reinterpret_cast<char**>(value);
    if (pointer == nullptr || machine.IsPinned(pointer, 1)) continue;
    captured.uses.push_back({reinterpret_cast<uintptr_t>(pointer), 1,
                             parameter->role == Role::kOutput, function.device});
    pointer = Machine::OnHost(captured.uses.back().address);
  }
  return captured;
}

}  // namespace

CUresult cuInit(unsigned /*flags*/) {
  return Setting("GPUS", 1) == 0 ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS;
}
CUresult cuDriverGetVersion(int* version) { return Give(version, Setting("DRIVER", 13000)); }

CUresult cuGetErrorName(CUresult error, const char** name) {
  if (error == CUDA_ERROR_ILLEGAL_ADDRESS) return Give(name, "CUDA_ERROR_ILLEGAL_ADDRESS");
  if (error == CUDA_ERROR_LAUNCH_FAILED) return Give(name, "CUDA_ERROR_LAUNCH_FAILED");
  if (error == CUDA_ERROR_OUT_OF_MEMORY) return Give(name, "CUDA_ERROR_OUT_OF_MEMORY");
  if (error == CUDA_ERROR_NO_DEVICE) return Give(name, "CUDA_ERROR_NO_DEVICE");
  return error == CUDA_ERROR_INVALID_VALUE ? Give(name, "CUDA_ERROR_INVALID_VALUE")
                                           : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetCount(int* count) { return Give(count, Setting("GPUS", emulator::kDevices)); }
CUresult cuDeviceGet(CUdevice* device, int ordinal) { return Give(device, ordinal); }
CUresult cuDeviceCanAccessPeer(int* possible, CUdevice /*from*/, CUdevice /*to*/) {
  return Give(possible, 1);
}
CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return Give(context, &contexts[device]);
}
CUresult cuDevicePrimaryCtxSetFlags(CUdevice /*device*/, unsigned /*flags*/) {
  return CUDA_SUCCESS;
}
CUresult cuCtxSetCurrent(CUcontext context) {
  return Give(&Machine::Current(), context ? context->device : -1);
}

CUresult cuDeviceGetName(char* name, int size, CUdevice /*device*/) {
  std::snprintf(name, size, "Emulated GPU");
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice /*device*/) {
  if (attribute == CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)
    return Give(value, Setting("POOLS", 1));
  return Give(value, attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 9 : 0);
}

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  return InContext([&](Machine& machine) {
    *total = machine.memory_bytes();
    return Give(free, machine.free_bytes(Machine::Current()));
  });
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool* pool, CUdevice /*device*/) {
  return Give(pool, nullptr);
}
CUresult cuMemPoolSetAccess(CUmemoryPool /*pool*/, const CUmemAccessDesc* /*map*/,
                            size_t /*count*/) {
  return CUDA_SUCCESS;
}

CUresult cuMemAllocAsync(CUdeviceptr* address, size_t bytes, CUstream stream) {
  return InContext([&](Machine& machine) { return machine.Allocate(Of(stream), bytes, *address); });
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  return InContext([&](Machine& machine) { return machine.Free(Of(stream), address); });
}

CUresult cuMemHostAlloc(void** data, size_t bytes, unsigned /*flags*/) {
  return InContext([&](Machine& machine) { return Give(data, machine.AllocatePinned(bytes)); });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return CopyWithHost(stream, {to, static_cast<int64_t>(bytes), true, Machine::Current()},
                      const_cast<void*>(from));
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return CopyWithHost(stream, {from, static_cast<int64_t>(bytes), false, Machine::Current()}, to);
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                           CUcontext from_context, size_t bytes, CUstream stream) {
  const auto size = static_cast<int64_t>(bytes);
  return InContext([&](Machine& machine) {
    return machine.Enqueue(
        Of(stream),
        {"",
         {{from, size, false, from_context->device}, {to, size, true, to_context->device}},
         [=] { std::memcpy(Machine::OnHost(to), Machine::OnHost(from), bytes); }});
  });
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream) {
  return InContext([&](Machine& machine) {
    return machine.Enqueue(Of(stream),
                           {"", {{to, static_cast<int64_t>(bytes), true, Machine::Current()}}, [=] {
                              std::memset(Machine::OnHost(to), value, bytes);
                            }});
  });
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  return InContext([&](Machine& machine) {
    if (flags != CU_STREAM_NON_BLOCKING)
      return machine.Violation("a stream would wait for the default stream");
    return Give(stream, reinterpret_cast<CUstream>(machine.NewStream()));
  });
}

CUresult cuStreamSynchronize(CUstream stream) {
  return Uncaptured(stream, [&](Machine& machine) {
    machine.Reach(Of(stream).clock, /*wait=*/true);
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned /*flags*/) {
  return Uncaptured(stream, [&](Machine& machine) {
    if (!Setting("IGNORE_WAITS")) machine.Order(Of(stream), event->clock);
    return CUDA_SUCCESS;
  });
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  emulator::Trace::Say("event created");
  return InContext([&](Machine&) {
    return Give(event, new CUevent_st{Machine::Current(), (flags & CU_EVENT_BLOCKING_SYNC) != 0});
  });
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  emulator::Trace::Say("event recorded");
  return Uncaptured(stream, [&](Machine& machine) {
    if (event->device != Of(stream).device)
      return machine.Violation("an event is recorded in another context");
    event->follows_kernel = Of(stream).has_kernels;
    return Give(&event->clock, Of(stream).clock);
  });
}

CUresult cuEventQuery(CUevent event) {
  static std::atomic<int64_t> queries_to_failure = Setting("FAIL_QUERY");
  if (event->follows_kernel && --queries_to_failure == 0) return CUDA_ERROR_INVALID_VALUE;
  return InContext([&](Machine& machine) {
    return machine.Reach(event->clock, /*wait=*/false) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
  });
}

CUresult cuEventSynchronize(CUevent event) {
  return InContext([&](Machine& machine) {
    if (!event->sleeps) return machine.Violation("a wait would spin on a core");
    machine.Reach(event->clock, /*wait=*/true);
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  return Uncaptured(stream, [&](Machine& machine) {
    if (mode == CU_STREAM_CAPTURE_MODE_GLOBAL)
      return machine.Violation("a capture would restrict other threads");
    Of(stream).captured.emplace();
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  return InContext([&](Machine&) {
    std::optional<std::vector<emulator::Work>> nodes = std::exchange(Of(stream).captured, {});
    if (!nodes) return CUDA_ERROR_STREAM_CAPTURE_UNMATCHED;
    LogGraph("captured");
    if (Setting("SPOIL_CAPTURES")) return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    return Give(graph, new CUgraph_st{*std::move(nodes)});
  });
}

CUresult cuGraphInstantiate(CUgraphExec* executable, CUgraph graph, unsigned long long /*flags*/) {
  return InContext([&](Machine&) { return Give(executable, new CUgraphExec_st{*graph}); });
}

CUresult cuGraphExecUpdate(CUgraphExec executable, CUgraph graph,
                           CUgraphExecUpdateResultInfo* /*info*/) {
  return InContext([&](Machine&) {
    if (executable->nodes.size() != graph->nodes.size())
      return CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE;
    LogGraph("updated");
    return Give(&executable->nodes, graph->nodes);
  });
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  return Uncaptured(stream, [&](Machine& machine) {
    LogGraph("launched");
    for (const emulator::Work& node : executable->nodes) machine.Enqueue(Of(stream), node);
    return CUDA_SUCCESS;
  });
}

CUresult cuGraphDestroy(CUgraph graph) {
  delete graph;
  return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  delete executable;
  return CUDA_SUCCESS;
}

// The image is the kernel's source. See nvrtc.cc.
CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  const std::optional<emulator::HostKernel> kernel =
      emulator::HostKernel::Compile(static_cast<const char*>(image));
  return InContext([&](Machine& machine) {
    if (!kernel) return machine.Violation("a kernel could not be compiled for the host");
    return Give(module,
                new CUmod_st{{*kernel, Machine::Current(), static_cast<const char*>(image)}});
  });
}

// The module is kept, so that a launch after this is noticed.
CUresult cuModuleUnload(CUmodule module) {
  return InContext([&](Machine& machine) {
    return module->queued > 0 ? machine.Violation("a kernel is unloaded before it has run")
                              : Give(&module->unloaded, true);
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  module->name = name;
  const bool is_there =
      module->source.find("#define kernel " + module->name + "\n") != std::string::npos;
  return is_there ? Give(function, module) : CUDA_ERROR_NOT_FOUND;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** arguments, void** /*extra*/) {
  static std::mt19937 random(Setting("SEED"));
  static int64_t launches_to_fault = Setting("FAULT_AT_LAUNCH");
  return InContext([&](Machine& machine) {
    if (grid_x == 0 || grid_x > INT32_MAX || grid_y == 0 || grid_y > 65535 || block_x == 0 ||
        block_x > 1024) {
      return machine.Violation("a grid or a block is beyond the limits of a launch");
    }
    if (grid_z != 1 || block_y != 1 || block_z != 1 || block_x % 32 != 0 || shared_bytes != 0) {
      return machine.Violation("this form of launch is not emulated");
    }

    Of(stream).has_kernels = true;
    Captured captured = Capture(machine, *function, arguments);
    if (captured.bytes > kMaxParameterBytes)
      return machine.Violation("a kernel's parameters are too large");
    auto admit = [function, &machine] {
      ++function->queued;
      return function->unloaded || function->device != Machine::Current()
                 ? machine.Violation("a kernel is launched that is not loaded in this context")
                 : CUDA_SUCCESS;
    };
    return machine.Enqueue(
        Of(stream),
        {function->name, captured.uses,
         [=, &machine, values = std::move(captured.values)]() mutable {
           --function->queued;
           if (--launches_to_fault == 0)
             return machine.Fail(static_cast<CUresult>(Setting("FAULT", CUDA_ERROR_LAUNCH_FAILED)));
           std::vector<void*> pointers;
           pointers.reserve(values.size());
           for (std::vector<char>& value : values) pointers.push_back(value.data());
           if (!function->kernel.Run({grid_x, grid_y}, block_x, pointers.data(), random)) {
             machine.Violation("the threads of a block disagree about a barrier or a shuffle");
           }
         },
         admit});
  });
}
