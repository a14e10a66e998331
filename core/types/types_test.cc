#include <random>
#include <set>
#include <vector>

#include "core/types/dtype.h"
#include "core/types/layout.h"
#include "gtest/gtest.h"

namespace tensord {
namespace {

using enum DType;

// The position of each element, in row-major order.
std::vector<int64_t> Positions(const Layout& layout) {
  std::vector<int64_t> positions(layout.numel(), layout.offset);
  for (int64_t i = 0; i < layout.numel(); ++i) {
    int64_t rest = i;
    for (int d = layout.rank() - 1; d >= 0; rest /= layout.shape[d--]) {
      positions[i] += rest % layout.shape[d] * layout.strides[d];
    }
  }
  return positions;
}

std::vector<Layout> RandomLayouts() {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  std::vector<Layout> layouts(5000);
  for (Layout& layout : layouts) {
    for (int d = random() % 4; d > 0; --d) {
      layout.shape.push_back(1 + random() % 4);
      layout.strides.push_back(random() % 9);
    }
  }
  return layouts;
}

TEST(LayoutTest, OverlapAndDensityAgreeWithEnumeration) {
  for (const Layout& layout : RandomLayouts()) {
    const std::vector<int64_t> positions = Positions(layout);
    const std::set<int64_t> distinct(positions.begin(), positions.end());
    const bool overlaps = distinct.size() < positions.size();
    ASSERT_EQ(layout.OverlapsItself(), overlaps) << Show(layout.shape) << Show(layout.strides);
    ASSERT_EQ(layout.end(), *distinct.rbegin() + 1);
    ASSERT_EQ(layout.IsDense(), !overlaps && layout.end() == layout.numel());
  }
}

TEST(LayoutTest, FlatteningSucceedsExactlyWhenPositionsAreEvenlySpaced) {
  for (const Layout& layout : RandomLayouts()) {
    const std::vector<int64_t> positions = Positions(layout);
    const int64_t step = positions.size() > 1 ? positions[1] : 1;
    const std::optional<Layout> flat = Reshaped(layout, {layout.numel()});
    ASSERT_EQ(flat.has_value(), positions == Positions({{layout.numel()}, {step}}));
    if (flat) {
      ASSERT_EQ(Positions(Reshaped(*flat, layout.shape).value()), positions);
    }
  }
}

TEST(LayoutTest, ReshapingSplitsAndMergesWithinEvenRuns) {
  const Layout rows = {{2, 3, 4}, {100, 8, 2}, 5};
  EXPECT_EQ(Reshaped(rows, {2, 2, 6}), (Layout{{2, 2, 6}, {100, 12, 2}, 5}));
  EXPECT_EQ(Reshaped(rows, {6, 4}), std::nullopt);
}

TEST(LayoutTest, SizesThatOverflowAreRefused) {
  EXPECT_FALSE(CheckShape({int64_t{1} << 32, int64_t{1} << 32}).ok());
  EXPECT_FALSE(CheckShape({0, INT64_MAX, 2}).ok());
  EXPECT_FALSE(CheckLayout({{3}, {INT64_MAX / 2 + 1}}, 10).ok());
  EXPECT_FALSE(CheckLayout({{2}, {1}, INT64_MAX}, 10).ok());
  EXPECT_FALSE(CheckLayout({{2}, {9}, 1}, 10).ok());
  EXPECT_TRUE(CheckLayout({{2}, {9}}, 10).ok());
}

// The expected values are those of torch.promote_types and torch.result_type.
TEST(DTypeTest, PromotesAsPyTorchDoes) {
  const DType cases[][3] = {
      {kBool, kUInt8, kUInt8},
      {kUInt8, kInt8, kInt16},
      {kUInt8, kInt32, kInt32},
      {kInt64, kFloat16, kFloat16},
      {kFloat16, kBFloat16, kFloat32},
      {kBFloat16, kComplex64, kComplex64},
      {kFloat64, kComplex64, kComplex128},
      {kInt16, kInt64, kInt64},
  };
  for (const auto& [a, b, promoted] : cases) {
    EXPECT_EQ(Promote(a, b), promoted);
    EXPECT_EQ(Promote(b, a), promoted);
  }
  EXPECT_EQ(PromoteWeak(kInt8, kInt64), kInt8);
  EXPECT_EQ(PromoteWeak(kInt8, kFloat64), kFloat64);
  EXPECT_EQ(PromoteWeak(kFloat32, kComplex128), kComplex64);
}

}  // namespace
}  // namespace tensord
