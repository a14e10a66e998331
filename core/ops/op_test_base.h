// A fixture for tests that call ops on the CPU. Their values are checked against PyTorch in tests/.
#ifndef CORE_OPS_OP_TEST_BASE_H_
#define CORE_OPS_OP_TEST_BASE_H_

#include <cstring>
#include <memory>
#include <string>
#include <vector>

#include "core/cpu/cpu_device.h"
#include "core/ops/copy/transfer.h"
#include "core/ops/table.h"
#include "gtest/gtest.h"

namespace tensord {

class OpTestBase : public ::testing::Test {
 protected:
  absl::StatusOr<Results> Try(std::string_view op, const std::vector<Value>& values) {
    std::vector<Argument> arguments;
    arguments.reserve(values.size());
    for (const Value& value : values) arguments.push_back({"", value});
    return Call(context_, *FindOp(op).value(), arguments);
  }

  Tensor Do(std::string_view op, const std::vector<Value>& values) {
    const Results results = Try(op, values).value();
    return results.empty() ? Tensor() : results[0];
  }

  // 1, 2, ..., count.
  Tensor Ramp(int count) { return Do("arange", {Scalar(1.0), Scalar(count + 1)}); }

  std::vector<float> Read(const Tensor& tensor) {
    const std::string bytes = ReadPiece({context_, tensor}, 0, 1 << 20).value();
    std::vector<float> values(bytes.size() / sizeof(float));
    std::memcpy(values.data(), bytes.data(), bytes.size());
    return values;
  }

  const std::unique_ptr<Device> cpu_ = cpu::NewDevice({.threads = 2});
  Scheduler scheduler_{{cpu_.get()}};
  Context context_{scheduler_};
};

}  // namespace tensord

#endif  // CORE_OPS_OP_TEST_BASE_H_
