// Stands in for libFuzzer: `replay COUNT` tries that many seeded inputs.
#include <random>
#include <string>
#include <vector>

#include "tests/fuzz/fuzz_input.h"

int main(int argc, char** argv) {
  tensord::fuzz::Require(argc == 2);
  for (int seed = std::stoi(argv[1]); seed > 0; --seed) {
    std::mt19937 random(seed);
    std::vector<uint8_t> input(random() % 2048);
    for (uint8_t& byte : input) byte = random();
    LLVMFuzzerTestOneInput(input.data(), input.size());
  }
}
