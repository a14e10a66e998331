// Products by oneDNN, for processors that multiply bfloat16 or int8 without widening them.
#ifndef CORE_CPU_ONEDNN_PRODUCT_H_
#define CORE_CPU_ONEDNN_PRODUCT_H_

#include "core/cpu/plan.h"
#include "core/cpu/product_tiles.h"

namespace tensord::cpu {

// Whether this processor is one, for operands of that dtype, and arithmetic bounds the product.
bool SuitsOneDnn(DType operands, const ProductSizes& sizes);

// For a tuned::Product of two matrices. Null if oneDNN has no fast kernel for it.
MaybePlan PlanWithOneDnn(const Task& task, int threads);

}  // namespace tensord::cpu

#endif  // CORE_CPU_ONEDNN_PRODUCT_H_
