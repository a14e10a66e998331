// Each family of ops has a file, which ends with its rows of the op table.
#ifndef CORE_OPS_FAMILIES_H_
#define CORE_OPS_FAMILIES_H_

#include "core/ops/op.h"

namespace tensord {

void AddAssignmentOps(OpList& ops);
void AddAutogradOps(OpList& ops);
void AddCreationOps(OpList& ops);
void AddElementwiseOps(OpList& ops);
void AddIndexingOps(OpList& ops);
void AddMatmulOps(OpList& ops);
void AddNeuralOps(OpList& ops);
void AddPlacementOps(OpList& ops);
void AddRandomOps(OpList& ops);
void AddReductionOps(OpList& ops);
void AddShapeOps(OpList& ops);
void AddViewOps(OpList& ops);

}  // namespace tensord

#endif  // CORE_OPS_FAMILIES_H_
