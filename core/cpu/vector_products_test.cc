#include "core/cpu/vector_products.h"

#include <atomic>
#include <cmath>
#include <deque>
#include <limits>
#include <random>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "hwy/targets.h"

namespace tensord::cpu {
namespace {

template <typename T>
class VectorProductsTest : public testing::Test {
 protected:
  // Random elements, with a gap after each row or column.
  Strided NewMatrix(int64_t rows, int64_t cols, bool by_columns, int64_t gap = 0) {
    std::vector<T>& elements = memory_.emplace_back((rows + gap) * (cols + gap));
    for (T& element : elements) element = std::uniform_real_distribution<T>(-1, 1)(random_);
    Strided matrix;
    matrix.dtype = sizeof(T) == 4 ? DType::kFloat32 : DType::kFloat64;
    matrix.layout = {.shape = {rows, cols},
                     .strides = by_columns ? Dims{1, rows + gap} : Dims{cols + gap, 1}};
    matrix.base = reinterpret_cast<std::byte*>(elements.data());
    return matrix;
  }

  Task Product(const Strided& a, const Strided& b) {
    Task task;
    task.kernel = MatmulKernel{};
    task.inputs = {a, b};
    task.outputs = {NewMatrix(a.layout.shape[0], b.layout.shape[1], false)};
    return task;
  }

  Task WithNewVector(const Strided& matrix, bool on_left) {
    return on_left ? Product(NewMatrix(1, matrix.layout.shape[0], false), matrix)
                   : Product(matrix, NewMatrix(matrix.layout.shape[1], 1, false));
  }

  static T At(const Strided& x, int64_t row, int64_t col) {
    return x.first<T>()[row * x.layout.strides[0] + col * x.layout.strides[1]];
  }

  // Within the bound for rounding a sum in any order.
  static void ExpectRight(const Task& task) {
    const Dims& shape = task.output().layout.shape;
    const int64_t depth = task.inputs[0].layout.shape[1];
    for (int64_t i = 0; i < shape[0] * shape[1]; ++i) {
      const int64_t row = i / shape[1], col = i % shape[1];
      double sum = 0, magnitude = 0;
      for (int64_t p = 0; p < depth; ++p) {
        const double term = 1.0 * At(task.inputs[0], row, p) * At(task.inputs[1], p, col);
        sum += term;
        magnitude += std::abs(term);
      }
      ASSERT_NEAR(At(task.output(), row, col), sum,
                  magnitude * depth * std::numeric_limits<T>::epsilon());
    }
  }

  void ExpectJoinedAsAlone(const Strided& matrix, bool on_left) {
    const std::vector<Task> tasks = {WithNewVector(matrix, on_left), WithNewVector(matrix, on_left),
                                     WithNewVector(matrix, on_left)};
    std::vector<const Task*> joined;
    for (const Task& task : tasks) {
      ASSERT_TRUE(IsJoinable(task) && (joined.empty() || CanJoin(joined, task)));
      joined.push_back(&task);
    }
    RunVectorProducts(joined, workers_);
    for (const Task& task : tasks) {
      ExpectRight(task);
      const Task alone = Product(task.inputs[0], task.inputs[1]);
      RunVectorProducts({&alone}, workers_.Alone());
      for (int64_t i = 0; i < task.output().layout.numel(); ++i)
        ASSERT_EQ(task.output().template first<T>()[i], alone.output().template first<T>()[i]);
    }
  }

 private:
  std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed): a test must repeat.
  std::deque<std::vector<T>> memory_;
  ThreadPool pool_{3};
  const std::atomic<bool> cancelled_ = false;
  const Workers workers_{pool_, cancelled_};
};

using Floats = testing::Types<float, double>;
TYPED_TEST_SUITE(VectorProductsTest, Floats);

TYPED_TEST(VectorProductsTest, JoinedProductsAreRightAndHaveTheBitsOfSingleOnes) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    for (const auto& [rows, cols] : {std::pair(259, 263), {715, 1109}, {67, 16411}, {16411, 67}}) {
      for (const bool by_columns : {false, true}) {
        const Strided matrix = this->NewMatrix(rows, cols, by_columns, /*gap=*/3);
        this->ExpectJoinedAsAlone(matrix, /*on_left=*/true);
        this->ExpectJoinedAsAlone(matrix, /*on_left=*/false);
      }
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

TYPED_TEST(VectorProductsTest, OnlyTheSameViewOnTheSameSideJoins) {
  const Strided matrix = this->NewMatrix(300, 300, false, /*gap=*/1);
  Strided shifted = matrix, transposed = matrix;
  ++shifted.layout.offset;
  std::swap(transposed.layout.strides[0], transposed.layout.strides[1]);
  const Task task = this->WithNewVector(matrix, true);

  EXPECT_TRUE(CanJoin({&task}, this->WithNewVector(matrix, true)));
  EXPECT_FALSE(CanJoin({&task}, this->WithNewVector(matrix, false)));
  for (const Strided& other : {shifted, transposed, this->NewMatrix(300, 300, false, 1)})
    EXPECT_FALSE(CanJoin({&task}, this->WithNewVector(other, true)));

  const Task strided = this->Product(this->NewMatrix(1, 300, true, /*gap=*/1), matrix);
  const Task two_rows = this->Product(this->NewMatrix(2, 300, false), matrix);
  EXPECT_FALSE(CanJoin({&strided}, task));
  EXPECT_FALSE(CanJoin({&two_rows}, task));
}

}  // namespace
}  // namespace tensord::cpu
