// The problems of core/cuda/vendor/library.h, solved by plain loops in double precision.
#ifndef TESTS_EMULATOR_PROBLEMS_H_
#define TESTS_EMULATOR_PROBLEMS_H_

#include <vector>

#include "core/cuda/vendor/library.h"

namespace emulator {

// The elements of an operand in row-major order.
using Elements = std::vector<double>;

// Fills `outputs`, which come as zeros. Returns the rule that the inputs break, if any.
const char* Solve(const tensord::cuda::Problem& problem, const std::vector<Elements>& inputs,
                  std::vector<Elements>& outputs);

}  // namespace emulator

#endif  // TESTS_EMULATOR_PROBLEMS_H_
