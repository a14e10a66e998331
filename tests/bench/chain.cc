// For each line of input, chains 10,000 additions through the C++ client and prints the result.
#include <iostream>
#include <string>

#include "tensord/tensord.h"

int main() {
  const absl::StatusOr<tensord::Session> session = tensord::Session::Connect();
  if (!session.ok()) return 1;
  const tensord::Tensor step = tensord::Linspace(*session, 0, 3.75, 16);
  for (std::string line; std::getline(std::cin, line);) {
    tensord::Tensor x = step;
    for (int i = 0; i < 10'000; ++i) x = x + step;
    const auto values = x.ToVector<float>();
    if (!values.ok()) return 1;
    for (const float value : *values) std::cout << value << ' ';
    std::cout << '\n' << std::flush;
  }
}
