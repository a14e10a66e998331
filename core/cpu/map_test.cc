#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <random>
#include <vector>

#include "core/cpu/kernels.h"
#include "gtest/gtest.h"
#include "hwy/targets.h"

namespace tensord::cpu {
namespace {

using enum Opcode;

// The first two are also outputs. Then come a transposed one, a row and a single element.
constexpr int kInputs = 5, kOutputs = 3;

MapProgram RandomProgram(std::mt19937& random, DType dtype) {
  constexpr std::array kOpcodes = {kAdd, kSub, kMul, kDiv, kSqrt, kAbs, kLoad, kLoad, kConstant};
  MapProgram program;
  program.Load(static_cast<int>(random() % kInputs), dtype);
  auto any = [&] { return static_cast<Register>(random() % (program.result() + 1)); };
  auto recent = [&] { return random() % 2 == 0 ? program.result() : any(); };
  for (size_t length = random() % 30; length > 0; --length) {
    const Opcode opcode = kOpcodes[random() % kOpcodes.size()];
    if (opcode == kLoad) {
      program.Load(static_cast<int>(random() % kInputs), dtype);
    } else if (opcode == kConstant) {
      program.Constant(0.3 * static_cast<double>(length), dtype);
    } else if (ArityOf(opcode) == 1) {
      program.Emit(opcode, {recent()});
    } else {
      program.Emit(opcode, {recent(), recent()});
    }
  }
  for (int o = 1; o < kOutputs; ++o) program.AlsoStore(any());
  return program;
}

template <typename T>
T& ElementOf(const Strided& operand, int64_t row, int64_t col) {
  return operand.first<T>()[row * operand.layout.strides[0] + col * operand.layout.strides[1]];
}

// The value of each register, for one element.
template <typename T>
std::vector<T> Interpret(const MapProgram& program, const Task& task, int64_t row, int64_t col) {
  std::vector<T> values;
  for (const auto& [opcode, dtype, args] : program.instructions()) {
    const T a = ArityOf(opcode) > 0 ? values[args[0]] : 0;
    const T b = ArityOf(opcode) > 1 ? values[args[1]] : 0;
    values.push_back(opcode == kLoad       ? ElementOf<T>(task.inputs[args[0]], row, col)
                     : opcode == kConstant ? program.constants()[args[0]].template As<T>()
                     : opcode == kAdd      ? a + b
                     : opcode == kSub      ? a - b
                     : opcode == kMul      ? a * b
                     : opcode == kDiv      ? a / b
                     : opcode == kSqrt     ? std::sqrt(a)
                                           : std::abs(a));
  }
  return values;
}

template <typename T>
void ExpectExactResults(DType dtype, unsigned seed) {
  std::mt19937 random(seed);
  const int64_t rows = 1 + static_cast<int64_t>(random() % 40);
  const int64_t cols = 1 + static_cast<int64_t>(random() % 150);
  std::vector<std::vector<T>> memory(kInputs + 1, std::vector<T>(rows * cols));
  for (std::vector<T>& block : memory)
    std::ranges::generate(block, [&] { return std::uniform_real_distribution<T>(1, 9)(random); });
  auto operand = [&](int block, const Dims& strides) {
    Strided strided;
    strided.dtype = dtype;
    strided.layout = {{rows, cols}, strides};
    strided.base = reinterpret_cast<std::byte*>(memory[block].data());
    return strided;
  };
  const MapKernel kernel{RandomProgram(random, dtype)};
  const MapProgram& program = kernel.program;
  const Dims dense = {cols, 1};
  Task task{kernel,
            {operand(0, dense), operand(1, dense), operand(2, seed % 2 ? dense : Dims{1, rows}),
             operand(3, seed % 3 ? dense : Dims{0, 1}), operand(4, {0, 0})},
            {operand(0, dense), operand(1, dense), operand(kInputs, dense)}};
  std::ranges::shuffle(task.outputs, random);
  std::vector<std::vector<T>> wanted(rows * cols);
  for (int64_t i = 0; i < rows * cols; ++i)
    wanted[i] = Interpret<T>(program, task, i / cols, i % cols);

  ThreadPool pool(1);
  const std::atomic<bool> cancelled = false;
  Run(kernel, task, {pool, cancelled});
  for (int o = 0; o < kOutputs; ++o) {
    for (int64_t i = 0; i < rows * cols; ++i) {
      const T got = task.outputs[o].first<T>()[i];
      const T want = wanted[i][o == 0 ? program.result() : program.side_results()[o - 1]];
      ASSERT_TRUE(got == want || (std::isnan(got) && std::isnan(want)))
          << "seed " << seed << ", output " << o << " at " << i << ": " << got << " for " << want;
    }
  }
}

TEST(MapTest, RandomProgramsThatOverwriteTheirInputsRoundAsScalarCodeDoes) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    for (unsigned seed = 0; seed < 500; ++seed) {
      ExpectExactResults<float>(DType::kFloat32, seed);
      ExpectExactResults<double>(DType::kFloat64, seed);
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace
}  // namespace tensord::cpu
