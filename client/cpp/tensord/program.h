#ifndef CLIENT_CPP_TENSORD_PROGRAM_H_
#define CLIENT_CPP_TENSORD_PROGRAM_H_

#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "tensord/tensor.h"
#include "tensord/types.h"

namespace tensord {

// Ops that the daemon keeps, and runs for one command. Get one from Session::Define. Copies refer
// to the same program, which is freed with the last. Any thread may call it.
class Program {
 public:
  using Body = absl::FunctionRef<std::vector<Tensor>(const std::vector<Tensor>&)>;

  // The inputs may have any shapes and dtypes that the ops accept. Like an op, this never waits.
  std::vector<Tensor> operator()(std::vector<Tensor> inputs, Site site = Site::current()) const;

 private:
  friend class Session;
  Program() = default;

  std::shared_ptr<const internal::Handle> handle_;
  std::vector<Tensor> captured_;
  int outputs_ = 0;
};

}  // namespace tensord

#endif  // CLIENT_CPP_TENSORD_PROGRAM_H_
