#include "core/ops/table.h"

#include "core/ops/op_test_base.h"
#include "gmock/gmock.h"

namespace tensord {
namespace {

using ::testing::ElementsAre;
using TableTest = OpTestBase;

TEST_F(TableTest, EachNameBelongsToOneOp) {
  for (const Op& op : AllOps()) EXPECT_EQ(FindOp(op.name).value(), &op) << op.name;
}

TEST_F(TableTest, ARefusedCallLeavesNoWorkAndNoWrite) {
  const Tensor counts = Do("arange", {Scalar(3)});
  const size_t pending = scheduler_.pending();
  EXPECT_FALSE(Try("mul_", {counts, Scalar(0.5)}).ok());
  EXPECT_EQ(scheduler_.pending(), pending);
  EXPECT_EQ(counts.storage()->version(), 0);
}

TEST_F(TableTest, AnInPlaceOpWritesDirectlyUnlessItsOperandsOverlapItsResult) {
  const Tensor x = Ramp(4);
  const Tensor head = Do("slice", {x, Scalar(0), Scalar(0), Scalar(3)});
  const Tensor tail = Do("slice", {x, Scalar(0), Scalar(1), Scalar(3)});
  Do("add_", {tail, tail});
  EXPECT_THAT(Read(x), ElementsAre(1, 4, 6, 8));
  EXPECT_EQ(scheduler_.kernel_launches(), 2);
  Do("add_", {tail, head});
  EXPECT_THAT(Read(x), ElementsAre(1, 5, 10, 14));
  EXPECT_EQ(scheduler_.kernel_launches(), 4);
}

}  // namespace
}  // namespace tensord
