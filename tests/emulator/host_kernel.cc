#include "tests/emulator/host_kernel.h"

#include <dlfcn.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <numeric>
#include <vector>

#include "tests/emulator/text.h"
#include "tests/emulator/trace.h"

// Saves the running fiber's stack pointer in *from, and resumes the fiber that `to` was saved from.
// swapcontext would make a system call each time.
extern "C" void SwitchFiber(void** from, void* to);
asm(R"(
  .pushsection .text
SwitchFiber:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
  .popsection
)");

namespace emulator {
namespace {

namespace fs = std::filesystem;
namespace text = tensord::cuda::text;

constexpr unsigned kWarp = 32, kMaxThreads = 1024;
constexpr size_t kStackWords = 8192 + 8;  // Not a power of two, so that stacks share no cache set.

bool RunCompiler(const std::string& source, const std::string& output) {
  // A misaligned vector access traps, as it faults on a GPU.
  std::vector<const char*> command = {std::getenv("TENSORD_EMULATE_CXX"),
                                      "-std=c++20",
                                      "-O1",
                                      "-w",
                                      "-pipe",
                                      "-shared",
                                      "-fPIC",
                                      "-nostdlib",
                                      "-fno-exceptions",
                                      "-fno-strict-aliasing",
                                      "-fvisibility=hidden",
                                      "-ffp-contract=off",
                                      "-fsanitize=alignment",
                                      "-fsanitize-trap=alignment",
                                      "-o",
                                      output.c_str(),
                                      source.c_str(),
                                      "-lgcc"};
  if (Trace::IsOn()) {
    command.insert(command.end(),
                   {"-fsanitize=kernel-address", "--param=asan-stack=0", "--param=asan-globals=0",
                    "--param=asan-instrumentation-with-call-threshold=0"});
  }
  command.push_back(nullptr);
  pid_t compiler = 0;
  int status = 0;
  return command[0] != nullptr &&
         posix_spawnp(&compiler, command[0], nullptr, nullptr, const_cast<char**>(command.data()),
                      environ) == 0 &&
         waitpid(compiler, &status, 0) == compiler && status == 0;
}

// The block that is running.
struct {
  Abi* abi;
  void** arguments;
  void* scheduler;
  void* fibers[kMaxThreads];
  Pause pause;
  alignas(16) uintptr_t stacks[kMaxThreads][kStackWords];
} block;

void PauseFiber(Pause reason) {
  block.pause = reason;
  SwitchFiber(&block.fibers[block.abi->thread.x], block.scheduler);
}

void FiberMain() {
  block.abi->run_thread(block.arguments);
  PauseFiber(Pause::kDone);
}

// Runs a warp to its next barrier, or its end.
std::optional<Pause> RunWarp(unsigned warp) {
  Pause pause = Pause::kWarp;
  while (pause == Pause::kWarp) {
    for (unsigned lane = 0; lane < kWarp; ++lane) {
      block.abi->thread.x = warp * kWarp + lane;
      SwitchFiber(&block.scheduler, block.fibers[block.abi->thread.x]);
      if (lane > 0 && block.pause != pause) return std::nullopt;
      pause = block.pause;
    }
  }
  return pause;
}

bool RunBlock(unsigned threads, std::mt19937& random) {
  for (unsigned t = 0; t < threads; ++t) {
    // As if FiberMain had been called, and then six registers pushed.
    uintptr_t* end = std::end(block.stacks[t]);
    end[-2] = reinterpret_cast<uintptr_t>(&FiberMain);
    block.fibers[t] = end - 8;
  }
  std::vector<unsigned> warps(threads / kWarp);
  std::iota(warps.begin(), warps.end(), 0);
  for (std::optional<Pause> common; common != Pause::kDone;) {
    std::ranges::shuffle(warps, random);
    for (const unsigned warp : warps) {
      const std::optional<Pause> pause = RunWarp(warp);
      if (!pause || (warp != warps[0] && pause != common)) return false;
      common = pause;
    }
  }
  return true;
}

}  // namespace

std::optional<HostKernel> HostKernel::Compile(std::string source) {
  const bool cooperates =
      source.find("__syncthreads") != source.npos || source.find("__shfl") != source.npos;
  const std::string include = "#include \"ptx.cuh\"";
  source.replace(source.find(include), include.size(),
                 std::string(text::abi).append(text::builtins));
  source += Trace::IsOn() ? "EXPORT_KERNEL  // Traced.\n" : "EXPORT_KERNEL\n";

  const char* folder = std::getenv("TENSORD_EMULATE_CACHE");
  if (folder == nullptr) return std::nullopt;
  const std::string stem = fs::path(folder) / std::to_string(std::hash<std::string>()(source));
  if (!fs::exists(stem + ".so")) {
    fs::create_directories(folder);
    const std::string draft = stem + "-" + std::to_string(std::random_device()());
    std::ofstream(draft + ".cc") << source;
    if (!RunCompiler(draft + ".cc", draft + ".so")) return std::nullopt;
    fs::rename(draft + ".so", stem + ".so");
    fs::remove(draft + ".cc");
  }
  void* library = dlopen((stem + ".so").c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return std::nullopt;
  return HostKernel(static_cast<Abi*>(dlsym(library, "emulated")), cooperates);
}

bool HostKernel::Run(Coordinates grid, unsigned threads, void** arguments,
                     std::mt19937& random) const {
  block.abi = abi_;
  block.arguments = arguments;
  abi_->pause = &PauseFiber;
  abi_->watch = &Trace::Watch;
  abi_->grid = grid;
  // Blocks have no order either, so they start from a random one.
  const uint64_t count = uint64_t{grid.x} * grid.y, start = random();
  for (uint64_t i = start; i < start + count; ++i) {
    abi_->block = {static_cast<unsigned>(i % count % grid.x),
                   static_cast<unsigned>(i % count / grid.x)};
    if (cooperates_) {
      if (!RunBlock(threads, random)) return false;
      continue;
    }
    for (abi_->thread.x = 0; abi_->thread.x < threads; ++abi_->thread.x)
      abi_->run_thread(arguments);
  }
  return true;
}

}  // namespace emulator
