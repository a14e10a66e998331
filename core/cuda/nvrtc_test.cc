// Compiles generated kernels with the real NVRTC, which needs no GPU. By default this takes a
// seeded sample; `./dev test --full` takes them all.
#include <algorithm>
#include <cstdlib>
#include <optional>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "core/cuda/compiler.h"
#include "core/cuda/plan.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tensord::cuda {
namespace {

using enum DType;
using enum Opcode;
using ::testing::HasSubstr;

constexpr DType kComputed[] = {kBool, kInt64, kUInt64, kFloat32, kFloat64, kComplex64, kComplex128};

const Layout kFlat = ContiguousLayout({1024, 1024});
const Layout kTransposed = {{1024, 1024}, {1, 1024}};
const Layout kRow = {{1024, 1024}, {0, 1}};
const Layout kColumn = {{1024, 1024}, {1, 0}};
const Layout kHuge = {{1024, 1024}, {int64_t{1} << 32, 3}};

Strided At(DType dtype, const Layout& layout) {
  return {{dtype, layout}, reinterpret_cast<std::byte*>(4096)};
}

// Collects the distinct variants that the planner chooses for some tasks.
class Catalog {
 public:
  template <typename K>
  void Add(const K& kernel, const std::vector<Strided>& inputs, const Strided& output) {
    const Task task = {
        kernel, {inputs.begin(), inputs.end()}, {output, At(output.dtype, kFlat), output, output}};
    for (const KernelLaunch& launch : Plan(kernel, task, {reinterpret_cast<std::byte*>(4096)})) {
      if (keys_.insert(KeyOf(launch.variant)).second) variants.push_back(launch.variant);
    }
  }

  // The first operand has `layout`, and the others are contiguous.
  void AddOp(Opcode opcode, DType dtype, const Layout& layout) {
    MapKernel map;
    std::vector<Strided> inputs;
    Register args[3] = {};
    for (int i = 0; i < ArityOf(opcode); ++i) {
      inputs.push_back(At(opcode == kWhere && i == 0 ? kBool : dtype, i == 0 ? layout : kFlat));
      args[i] = map.program.Load(i, inputs[i].dtype);
    }
    const Register result = map.program.Emit(opcode, {args[0], args[1], args[2]});
    Add(map, inputs, At(map.program[result].dtype, kFlat));
  }

  void AddCast(DType from, DType to, const Layout& layout) {
    MapKernel map;
    map.program.Cast(map.program.Load(0, from), to);
    Add(map, {At(from, layout)}, At(to, kFlat));
  }

  void AddReductions(Opcode combine, DType dtype, const Layout& layout) {
    MapKernel map = {.combine = combine};
    map.program.Cast(map.program.Load(0, dtype), Widened(dtype));
    for (const auto& [reduced, strides] : {std::pair(1, Dims{0, 1}), {2, {1, 0}}, {3, {0, 0}}}) {
      map.reduced = reduced;
      Add(map, {At(dtype, layout)}, At(Widened(dtype), {kFlat.shape, strides}));
    }
  }

  // y = tanh(a) * b, and tanh(a) on the side.
  void AddFused(const Layout& layout, std::optional<Opcode> combine) {
    MapKernel map = {.combine = combine, .reduced = combine ? DimMask{3} : 0};
    const Register side = map.program.Emit(kTanh, {map.program.Load(0, kFloat32)});
    map.program.AlsoStore(side);
    map.program.Emit(kMul, {side, map.program.Load(1, kFloat32)});
    Add(map, {At(kFloat32, kFlat), At(kFloat32, layout)},
        At(kFloat32, combine ? Layout{kFlat.shape, {0, 0}} : kFlat));
  }

  void AddSoftmaxes(DType dtype) {
    for (const int64_t length : {10, 4096, 8192, 50'000}) {
      const Strided rows = At(dtype, ContiguousLayout({64, length}));
      for (const bool log : {false, true}) Add(SoftmaxKernel{log}, {rows}, rows);
    }
  }

  std::vector<Variant> variants;

 private:
  std::set<std::string> keys_;
};

std::vector<Variant> AllVariants() {
  Catalog catalog;
  for (const Layout& layout : {kFlat, kTransposed, kColumn, kHuge}) {
    for (const DType dtype : kComputed) {
      for (int code = static_cast<int>(kRequire); code <= static_cast<int>(kWhere); ++code) {
        if (const auto opcode = static_cast<Opcode>(code); IsDefined(opcode, dtype))
          catalog.AddOp(opcode, dtype, layout);
      }
      const Strided rows = At(dtype, kFlat);
      for (const Opcode combine : {kAdd, kMul, kMaximum, kMinimum, kLogAddExp}) {
        if (!IsDefined(combine, dtype)) continue;
        catalog.Add(ScanKernel{combine}, {rows}, rows);
        if (combine == kAdd || (combine != kLogAddExp && !IsComplex(dtype)))
          catalog.Add(ScatterKernel{{1, 9}, combine}, {At(kInt64, layout), rows}, rows);
      }
      if (!IsComplex(dtype)) catalog.Add(SortKernel{}, {rows}, At(kInt64, kFlat));
    }
    for (int code = 0; code < kDTypeCount; ++code) {
      const auto dtype = static_cast<DType>(code);
      for (int to = 0; to < kDTypeCount && layout == kFlat; ++to)
        catalog.AddCast(dtype, static_cast<DType>(to), layout);
      catalog.AddCast(dtype, dtype, layout);
      for (const Opcode combine : {kAdd, kMul, kMaximum, kMinimum}) {
        if (IsDefined(combine, dtype)) catalog.AddReductions(combine, dtype, layout);
      }
      catalog.Add(GatherKernel{{1, 9}}, {At(kInt64, layout), At(dtype, kFlat)}, At(dtype, kFlat));
      catalog.Add(ScatterKernel{{1, 9}}, {At(kInt64, layout), At(dtype, kFlat)}, At(dtype, kFlat));
      MapKernel fill, count;
      fill.program.Constant(1, dtype);
      catalog.Add(fill, {}, At(dtype, layout));
      count.program.Cast(count.program.Position(0), dtype);
      catalog.Add(count, {{{kInt64, layout}}}, At(dtype, kFlat));
    }
  }
  for (const DType dtype : {kFloat32, kFloat64}) catalog.AddSoftmaxes(dtype);
  catalog.Add(MatmulKernel{}, {At(kInt64, kFlat), At(kInt64, kFlat)}, At(kInt64, kFlat));
  catalog.Add(LapackKernel{LapackKernel::Routine::kLu}, {}, At(kInt64, kFlat));
  catalog.Add(ClockKernel{}, {}, At(kInt64, {}));
  return catalog.variants;
}

class NvrtcTest : public ::testing::TestWithParam<int> {
 protected:
  // Returns the compiler's report.
  std::string Compile(const Variant& variant) {
    const std::string source = SourceOf(variant);
    std::string log;
    const absl::StatusOr<std::string> cubin = compiler_.Compile(source, GetParam(), &log);
    EXPECT_TRUE(cubin.ok() && cubin->starts_with("\177ELF")) << cubin.status().message();
    return log;
  }

  const Compiler compiler_{Nvrtc::Load().value(), ""};
};

INSTANTIATE_TEST_SUITE_P(Architectures, NvrtcTest, ::testing::Values(75, 90),
                         ::testing::PrintToStringParamName());

TEST_P(NvrtcTest, GeneratedKernelsCompile) {
  std::vector<Variant> variants = AllVariants();
  std::shuffle(variants.begin(), variants.end(), std::mt19937(GetParam()));
  const int per_form = std::getenv("ALL_KERNELS") ? variants.size() : 8;
  int taken[static_cast<int>(Form::kClock) + 1] = {};
  for (const Variant& variant : variants) {
    if (taken[static_cast<int>(variant.form)]++ < per_form) Compile(variant);
    if (HasFailure()) return;
  }
  EXPECT_EQ(std::ranges::count(taken, 0), 0);
}

TEST_P(NvrtcTest, HotKernelsStayInRegisters) {
  Catalog hot;
  for (const Opcode opcode : {kAdd, kMul, kDiv, kExp, kTanh, kWhere})
    hot.AddOp(opcode, kFloat32, kFlat);
  for (const Layout& layout : {kRow, kColumn, kTransposed}) hot.AddOp(kAdd, kFloat32, layout);
  for (const DType dtype : {kFloat16, kBFloat16}) hot.AddCast(kFloat32, dtype, kFlat);
  for (const Opcode combine : {kAdd, kMaximum}) hot.AddReductions(combine, kFloat32, kFlat);
  hot.AddReductions(kAdd, kBFloat16, kFlat);
  hot.AddSoftmaxes(kFloat32);
  for (const Layout& layout : {kFlat, kTransposed}) hot.AddFused(layout, {});
  hot.AddFused(kFlat, kAdd);
  for (const Variant& variant : hot.variants) {
    EXPECT_THAT(Compile(variant),
                HasSubstr(" 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads"))
        << "form " << static_cast<int>(variant.form);
  }
}

TEST(LibrariesTest, TheRealLibrariesHaveEveryFunction) {
  EXPECT_EQ(Cublas::Load().status(), absl::OkStatus());
  EXPECT_EQ(Cusolver::Load().status(), absl::OkStatus());
  EXPECT_EQ(Cufft::Load().status(), absl::OkStatus());
}

TEST(PlanTest, ContiguousWorkMovesSixteenBytesWithNarrowIndices) {
  Catalog catalog;
  for (const Layout& layout : {kFlat, kTransposed, kHuge}) catalog.AddOp(kAdd, kFloat32, layout);
  ASSERT_EQ(catalog.variants.size(), 3);
  EXPECT_EQ(catalog.variants[0].lanes, 4);
  EXPECT_FALSE(catalog.variants[0].wide_index);
  EXPECT_EQ(catalog.variants[1].form, Form::kTranspose);
  EXPECT_TRUE(catalog.variants[2].wide_index);
}

}  // namespace
}  // namespace tensord::cuda
