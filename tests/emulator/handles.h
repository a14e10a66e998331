// What the libraries' opaque handles hold.
#ifndef TESTS_EMULATOR_HANDLES_H_
#define TESTS_EMULATOR_HANDLES_H_

#include "tests/emulator/machine.h"

struct cublasContext {
  int device;
  emulator::Stream* stream = nullptr;
  emulator::Use workspace = {};
  bool exact_reductions = false;
};

struct cusolverDnContext {
  emulator::Stream* stream = nullptr;
};

#endif  // TESTS_EMULATOR_HANDLES_H_
