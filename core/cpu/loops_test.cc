#include "core/cpu/loops.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

#include "core/cpu/layer_loops.h"
#include "core/cpu/product_loops.h"
#include "gtest/gtest.h"
#include "hwy/targets.h"

namespace tensord::cpu {
namespace {

// Runs each test for each instruction set that this processor has.
class LoopsTest : public ::testing::TestWithParam<int64_t> {
 protected:
  LoopsTest() { hwy::SetSupportedTargetsForTest(GetParam()); }
  ~LoopsTest() override { hwy::SetSupportedTargetsForTest(0); }
};

INSTANTIATE_TEST_SUITE_P(Targets, LoopsTest,
                         ::testing::ValuesIn(hwy::SupportedAndGeneratedTargets()),
                         [](const auto& test) { return hwy::TargetName(test.param); });

template <typename T>
void ExpectAccurate(Opcode opcode, long double (*exact)(long double), DType dtype) {
  using Limits = std::numeric_limits<T>;
  std::vector<T> x = {0, Limits::infinity(), -Limits::infinity(), Limits::quiet_NaN(),
                      Limits::denorm_min()};
  for (int step = -23'000; step < 23'000; ++step) {
    const T size = std::pow(1.003, step);  // From 1e-30 to 1e30.
    x.insert(x.end(), {size, -size});
  }
  std::vector<T> y(x.size());
  FindLoop(opcode, dtype, dtype)(x.data(), nullptr, nullptr, y.data(), x.size());
  for (size_t i = 0; i < x.size(); ++i) {
    const T want = exact(x[i]);
    const bool close =
        std::abs(y[i] - want) <= 4 * Limits::epsilon() * std::abs(want) + Limits::min();
    ASSERT_TRUE(close || y[i] == want || (std::isnan(y[i]) && std::isnan(want)))
        << "opcode " << static_cast<int>(opcode) << " at " << x[i] << ": " << y[i] << " differs by "
        << y[i] - want;
  }
}

TEST_P(LoopsTest, FunctionsAreAccurateOverTheWholeRange) {
  using L = long double;
  const std::pair<Opcode, L (*)(L)> functions[] = {
      {Opcode::kExp, expl},
      {Opcode::kExpm1, expm1l},
      {Opcode::kLog, logl},
      {Opcode::kLog1p, log1pl},
      {Opcode::kSin, sinl},
      {Opcode::kCos, cosl},
      {Opcode::kTanh, tanhl},
      {Opcode::kRound, nearbyintl},
      {Opcode::kSigmoid, [](L x) { return 1 / (1 + expl(-x)); }},
  };
  for (const auto& [opcode, exact] : functions) {
    ExpectAccurate<float>(opcode, exact, DType::kFloat32);
    ExpectAccurate<double>(opcode, exact, DType::kFloat64);
  }
}

TEST_P(LoopsTest, TanhIsOddAndWithinThreeUlpAndNeverAboveOne) {
  std::vector<float> x;
  for (int step = 0; step < 12 << 14; ++step)
    x.insert(x.end(), {0x1p-14F * step, -0x1p-14F * step});
  std::vector<float> y(x.size());
  FindLoop(Opcode::kTanh, DType::kFloat32, DType::kFloat32)(x.data(), nullptr, nullptr, y.data(),
                                                            x.size());
  for (size_t i = 0; i < x.size(); i += 2) {
    ASSERT_NEAR(y[i], tanhl(x[i]), 3 * (std::nextafter(y[i], 2.0F) - y[i])) << x[i];
    ASSERT_LE(y[i], 1) << x[i];
    ASSERT_EQ(y[i + 1], -y[i]) << x[i];
    ASSERT_TRUE(std::signbit(y[i + 1])) << x[i];
  }
  EXPECT_EQ(y.back(), -1);
}

TEST_P(LoopsTest, AResultDoesNotDependOnItsNeighboursAndNothingElseIsWritten) {
  const Loop exp = FindLoop(Opcode::kExp, DType::kFloat32, DType::kFloat32);
  std::vector<float> x(37), together(38, -1);
  std::iota(x.begin(), x.end(), 60.5);
  exp(x.data(), nullptr, nullptr, together.data(), x.size());
  for (size_t i = 0; i < x.size(); ++i) {
    float alone = 0;
    exp(&x[i], nullptr, nullptr, &alone, 1);
    EXPECT_EQ(alone, together[i]);
  }
  EXPECT_EQ(together.back(), -1);
}

TEST_P(LoopsTest, FoldsCoverEachRunOfAnyLength) {
  std::vector<float> x(9 * 100), sums(9), maxima(9);
  std::iota(x.begin(), x.end(), 0);
  for (int length = 1; length <= 100; ++length) {
    FindFold(Opcode::kAdd, DType::kFloat32)(x.data(), 9, length, sums.data());
    FindFold(Opcode::kMaximum, DType::kFloat32)(x.data(), 9, length, maxima.data());
    for (int run = 0; run < 9; ++run) {
      ASSERT_EQ(2 * sums[run], length * (2 * run * length + length - 1));
      ASSERT_EQ(maxima[run], (run + 1) * length - 1);
    }
  }
}

TEST_P(LoopsTest, SoftmaxOfEqualScoresIsUniform) {
  for (int length = 1; length < 70; ++length) {
    std::vector<double> x(2 * length, 1e6), y(2 * length);
    FindLayerLoops().softmax(DType::kFloat64, /*log=*/false, x.data(), y.data(), 2, length);
    for (double p : y) ASSERT_DOUBLE_EQ(p, 1.0 / length);
  }
}

// Small whole numbers make every order of summing exact. Under ASan, this also shows that nothing
// outside the operands is read.
void ExpectExactProduct(Product product, int64_t m, int64_t n, int64_t k, int flips) {
  std::vector<float> left(m * k), right(k * n), out(m * (n + 1), 1);
  for (size_t i = 0; i < left.size(); ++i) left[i] = static_cast<float>(i * i % 11) - 5;
  for (size_t i = 0; i < right.size(); ++i) right[i] = static_cast<float>(i * i % 13) - 6;
  const StoredMatrix a =
      flips & 1 ? RowMajor(left.data(), m).Transposed() : RowMajor(left.data(), k);
  const StoredMatrix b =
      flips & 2 ? RowMajor(right.data(), k).Transposed() : RowMajor(right.data(), n);
  const bool accumulate = (flips & 4) != 0;
  product.multiply(a, b, {out.data(), n + 1, accumulate}, m, n, k);
  for (int64_t i = 0; i < m; ++i) {
    for (int64_t j = 0; j <= n; ++j) {
      float want = accumulate || j == n ? 1 : 0;
      for (int64_t p = 0; p < k && j < n; ++p)
        want += *a.From(i, p).LineAt<float>(0) * *b.From(p, j).LineAt<float>(0);
      ASSERT_EQ(out[i * (n + 1) + j], want) << m << " " << n << " " << k << " " << flips;
    }
  }
}

TEST_P(LoopsTest, ProductsOfAnySizeAndOrderWriteOnlyTheirOutput) {
  const std::optional<Product> product = FindProduct(/*shortest_side=*/1);
  ASSERT_EQ(product.has_value(), GetParam() <= HWY_AVX2);
  if (!product) return;
  for (int flips = 0; flips < 8; ++flips) {
    for (const int64_t m : {1, 2, 3, 4, 5, 6, 48, 55}) {
      for (const int64_t n : {1, 7, 8, 9, 16, 17, 32, 33, 49, 64, 65, 255, 256}) {
        for (const int64_t k : {1, 7, 9, 40, 256, 257, 512, 523, 1031})
          ExpectExactProduct(*product, m, n, k, flips);
      }
    }
  }
}

TEST_P(LoopsTest, FilledRowsRepeatAColumnAndWriteNothingBeyond) {
  const int32_t column[] = {3, -1, 2, -1, 1};
  for (const int64_t length : {1, 7, 16, 33, 130}) {
    std::vector<int32_t> out(3 * length + 1, 4);
    FillRows(DType::kInt32, &column[4], -2, out.data(), 3, length);
    for (int64_t i = 0; i < std::ssize(out); ++i) ASSERT_EQ(out[i], i / length + 1) << length;
  }
}

TEST_P(LoopsTest, StreamingCopiesAnyBytesToAnyPlaceAndWritesNothingBeyond) {
  std::vector<uint8_t> in(250);
  std::iota(in.begin(), in.end(), 1);
  for (int offset = 0; offset <= 64; ++offset) {
    for (const int bytes : {0, 1, 63, 64, 65, 128, 250}) {
      std::vector<uint8_t> out(400), want(400);
      std::copy_n(in.begin(), bytes, want.begin() + offset);
      StreamBytes(in.data(), &out[offset], bytes);
      EndStreaming();
      ASSERT_EQ(out, want) << offset << " " << bytes;
    }
  }
}

TEST_P(LoopsTest, IntegerDivisionNeverTraps) {
  const int64_t a[] = {INT64_MIN, 7}, b[] = {-1, 0};
  int64_t out[2];
  for (Opcode opcode : {Opcode::kRemainder, Opcode::kFmod, Opcode::kFloorDiv, Opcode::kDiv}) {
    const Loop loop = FindLoop(opcode, DType::kInt64, DType::kInt64);
    EXPECT_FALSE(loop(a, b, nullptr, out, 2));
    EXPECT_TRUE(loop(a, b, nullptr, out, 1));
  }
  EXPECT_EQ(out[0], INT64_MIN);
}

}  // namespace
}  // namespace tensord::cpu
