#ifndef TESTS_FUZZ_COMMAND_GENERATOR_H_
#define TESTS_FUZZ_COMMAND_GENERATOR_H_

#include <cstdint>
#include <vector>

#include "tensord/v1/tensor_service.pb.h"
#include "tests/fuzz/fuzz_input.h"

namespace tensord::fuzz {

// Writes commands that are mostly valid: real ops, arguments of the right types, and tensors that
// exist and often suit each other. Now and then any of those is wrong or extreme.
class CommandGenerator {
 public:
  explicit CommandGenerator(FuzzInput& input) : input_(input) {}

  v1::Command Next();
  // Takes note of the tensors that the latest command has made.
  void Learn(const v1::Reply& reply);
  uint64_t AnyHandle();

 private:
  uint64_t NewHandle() { return ++handles_ << 16; }
  int64_t Integer();
  double Real();
  v1::DataType DataType();
  template <typename List>
  void WriteShape(List& shape);
  void WriteLiteral(v1::Literal& literal);
  void WriteLayout(v1::Layout& layout);
  void WriteView(v1::View& view);
  void WriteNumber(v1::Argument& argument);
  void WriteArgument(v1::ParameterType type, v1::Argument& argument);
  void WriteCall(v1::Call& call);
  void WriteProgram(v1::Define& define);
  void WriteProgramCall(v1::Call& call);

  FuzzInput& input_;
  uint64_t handles_ = 0;
  std::vector<uint64_t> tensors_, programs_ = {0};
  v1::Command repeated_;
  int repeats_ = 0;
};

}  // namespace tensord::fuzz

#endif  // TESTS_FUZZ_COMMAND_GENERATOR_H_
