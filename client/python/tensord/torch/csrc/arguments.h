// The arguments of a compiled graph. `_compile/arguments.py` does the same, and defines the parts.
#ifndef TENSORD_TORCH_CSRC_ARGUMENTS_H_
#define TENSORD_TORCH_CSRC_ARGUMENTS_H_

#include "python.h"

namespace tensord::core {

// The fields of an `Arguments`, or None.
py::object SplitArguments(const py::list& args, const py::type& tensor_type);

}  // namespace tensord::core

#endif  // TENSORD_TORCH_CSRC_ARGUMENTS_H_
