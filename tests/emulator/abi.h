// What the emulator and a kernel compiled for the host both know. It is part of each kernel's text.
#ifndef TESTS_EMULATOR_ABI_H_
#define TESTS_EMULATOR_ABI_H_

namespace emulator {

enum class Pause { kDone, kWarp, kBlock };
enum class Role { kValue, kInput, kOutput };

struct Parameter {
  int bytes;  // 0 ends the list.
  Role role;
};

struct Coordinates {
  unsigned x, y;
};

// A kernel exports one of these, named `emulated`.
struct Abi {
  const Parameter* parameters;
  void (*run_thread)(void** arguments);
  // The emulator sets these.
  void (*pause)(Pause);
  void (*watch)(const char* address, long bytes, bool writes);
  Coordinates thread, block, grid;
};

}  // namespace emulator

#endif  // TESTS_EMULATOR_ABI_H_
