#include "core/ops/op_test_base.h"
#include "gmock/gmock.h"

namespace tensord {
namespace {

using ::testing::ElementsAre;
using BackwardTest = OpTestBase;

TEST_F(BackwardTest, DerivativesOfAnyOrderPassThroughWritesToViews) {
  const Tensor x = Do("requires_grad_", {Ramp(2)});
  Tensor y = Do("clone", {x});
  Do("pow_", {Do("select", {y, Scalar(0), Scalar(1)}), Scalar(4)});
  for (const float expected : {4 * 8, 12 * 4, 24 * 2, 24}) {
    y = Do("grad", {Do("sum", {y}), x, {}, {}, Scalar(true)});
    EXPECT_EQ(Read(y)[1], expected);
  }
}

TEST_F(BackwardTest, OnlyWhatADerivativeNeedsIsKept) {
  const Tensor x = Do("requires_grad_", {Ramp(100)});
  const Tensor y = Do("exp", {Do("mul", {Do("add", {x, x}), Scalar(0)})});
  scheduler_.Flush();
  EXPECT_EQ(scheduler_.account(*cpu_).live(), 2 * 100 * sizeof(float));
}

TEST_F(BackwardTest, ADeepGraphWithSharedNodesIsFreedWithoutRecursion) {
  const Tensor x = Do("requires_grad_", {Ramp(1)});
  Tensor y = x;
  for (int i = 0; i < 200'000; ++i) {
    y = Do("maximum", {y, y});
    scheduler_.Flush();
  }
  EXPECT_THAT(Read(y), ElementsAre(1));
  y = {};
  EXPECT_EQ(scheduler_.account(*cpu_).live(), sizeof(float));
}

}  // namespace
}  // namespace tensord
