// The whole C++ client.
#ifndef CLIENT_CPP_TENSORD_TENSORD_H_
#define CLIENT_CPP_TENSORD_TENSORD_H_

#include "tensord/group.h"    // IWYU pragma: export
#include "tensord/ops.h"      // IWYU pragma: export
#include "tensord/program.h"  // IWYU pragma: export
#include "tensord/session.h"  // IWYU pragma: export
#include "tensord/tensor.h"   // IWYU pragma: export
#include "tensord/types.h"    // IWYU pragma: export

#endif  // CLIENT_CPP_TENSORD_TENSORD_H_
