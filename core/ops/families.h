// Each family of ops has a file, which ends with its rows of the op table.
#ifndef CORE_OPS_FAMILIES_H_
#define CORE_OPS_FAMILIES_H_

#include "core/ops/op.h"

namespace tensord {

void AddActivationOps(OpList& ops);
void AddAssignmentOps(OpList& ops);
void AddAtenLayerOps(OpList& ops);
void AddAtenLinalgOps(OpList& ops);
void AddAtenNormalizationOps(OpList& ops);
void AddAtenOptimizerOps(OpList& ops);
void AddAttentionOps(OpList& ops);
void AddAutogradOps(OpList& ops);
void AddCollectiveOps(OpList& ops);
void AddComplexOps(OpList& ops);
void AddContractionOps(OpList& ops);
void AddConvolutionOps(OpList& ops);
void AddCreationOps(OpList& ops);
void AddCtcOps(OpList& ops);
void AddDetectionOps(OpList& ops);
void AddElementwiseOps(OpList& ops);
void AddFactorizationOps(OpList& ops);
void AddFftOps(OpList& ops);
void AddGridSampleOps(OpList& ops);
void AddIndexingOps(OpList& ops);
void AddLayerOps(OpList& ops);
void AddLinalgOps(OpList& ops);
void AddLossOps(OpList& ops);
void AddMatmulOps(OpList& ops);
void AddNormOps(OpList& ops);
void AddNormalizationOps(OpList& ops);
void AddOptimizerOps(OpList& ops);
void AddPlacementOps(OpList& ops);
void AddQuantizationOps(OpList& ops);
void AddRandomOps(OpList& ops);
void AddRecurrentOps(OpList& ops);
void AddReductionOps(OpList& ops);
void AddResamplingOps(OpList& ops);
void AddScanOps(OpList& ops);
void AddSelectionOps(OpList& ops);
void AddSetOps(OpList& ops);
void AddShapeOps(OpList& ops);
void AddSortOps(OpList& ops);
void AddSpecialOps(OpList& ops);
void AddSplitOps(OpList& ops);
void AddStatisticsOps(OpList& ops);
void AddTranscendentalOps(OpList& ops);
void AddViewOps(OpList& ops);
void AddVmapOps(OpList& ops);

}  // namespace tensord

#endif  // CORE_OPS_FAMILIES_H_
