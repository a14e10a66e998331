#ifndef SERVER_FLAGS_H_
#define SERVER_FLAGS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "core/cpu/cpu_device.h"
#include "core/cuda/cuda_device.h"
#include "server/base/limits.h"

namespace tensord::server {

// What the command line says. flags.cc describes each.
struct Flags {
  std::string listen, metrics, health;
  std::string tls_cert, tls_key, tls_client_ca, tokens;
  std::vector<std::string> admins;
  bool insecure, public_metrics;
  cpu::Options cpu;
  cuda::Options cuda;
  bool require_gpu;
  Limits limits;
  bool fusion;
  std::string data_dir, cache_dir;
  int64_t cache_bytes, spill_bytes;
  absl::Duration drain;
  bool lifeline, self_test;
  std::string probe, make_secrets;
  std::vector<std::string> hosts;
};

// Also sets up the log. Exits on --help, and on a flag that does not parse.
absl::StatusOr<Flags> ParseFlags(int argc, char** argv);

}  // namespace tensord::server

#endif  // SERVER_FLAGS_H_
