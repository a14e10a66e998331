#include "core/cuda/driver/compiler.h"

#include <iterator>
#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/cuda/kernel_text.h"

namespace tensord::cuda {
namespace {

constexpr int64_t kCacheBytes = 256 << 20;

}  // namespace

Compiler::Compiler(const Nvrtc& nvrtc, const std::filesystem::path& cache_folder)
    : nvrtc_(nvrtc), cache_(cache_folder, kCacheBytes) {
  int major = 0, minor = 0;
  nvrtc_.nvrtcVersion(&major, &minor);
  version_ = absl::StrCat(major, ".", minor);
}

absl::StatusOr<std::string> Compiler::Compile(const std::string& source, int architecture,
                                              std::string* log) const {
  // A cubin, as a driver refuses PTX that is newer than itself. Without FMA, ops round as on the
  // CPU.
  const std::string target = absl::StrCat("--gpu-architecture=sm_", architecture);
  const char* const options[] = {target.c_str(),
                                 "--std=c++20",
                                 "--fmad=false",
                                 "--device-as-default-execution-space",
                                 "--ptxas-options=--verbose",
                                 "--no-cache"};
  const std::string key =
      absl::StrCat("NVRTC ", version_, " ", absl::StrJoin(options, " "), "\n", text::ptx, source);
  if (std::optional<std::string> cubin = cache_.Get(key)) return *std::move(cubin);

  const char *const header = text::ptx.data(), *const header_name = "ptx.cuh";
  nvrtcProgram program = nullptr;
  if (nvrtc_.nvrtcCreateProgram(&program, source.c_str(), "kernel.cu", 1, &header, &header_name) !=
      NVRTC_SUCCESS) {
    return absl::InternalError("NVRTC could not create a program");
  }
  const absl::Cleanup destroyer = [&] { nvrtc_.nvrtcDestroyProgram(&program); };
  auto fetch = [&](auto get_size, auto get) {
    size_t size = 0;
    get_size(program, &size);
    std::string bytes(size, '\0');
    get(program, bytes.data());
    return bytes;
  };
  const nvrtcResult result = nvrtc_.nvrtcCompileProgram(program, std::size(options), options);
  const std::string report = fetch(nvrtc_.nvrtcGetProgramLogSize, nvrtc_.nvrtcGetProgramLog);
  if (result != NVRTC_SUCCESS)
    return absl::InternalError(absl::StrCat("NVRTC could not compile a kernel: ", report));
  if (log != nullptr) *log = report;
  std::string cubin = fetch(nvrtc_.nvrtcGetCUBINSize, nvrtc_.nvrtcGetCUBIN);
  cache_.Put(key, cubin);
  return cubin;
}

}  // namespace tensord::cuda
