#ifndef CORE_OPS_REDUCE_SCAN_H_
#define CORE_OPS_REDUCE_SCAN_H_

#include <cstdint>

#include "core/ops/expr.h"

namespace tensord {

// Each element combined with those before it along `dim`. See ScanKernel.
Expr Scan(Opcode combine, const Expr& x, int64_t dim);

}  // namespace tensord

#endif  // CORE_OPS_REDUCE_SCAN_H_
