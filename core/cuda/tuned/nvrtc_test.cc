// Compiles kernels with the real NVRTC, which needs no GPU, and reads the hot ones' machine code.
// By default this takes a seeded sample of the rest; `./dev test --full` takes them all.
#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <optional>
#include <random>
#include <regex>
#include <set>
#include <sstream>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/cuda/codegen/plan.h"
#include "core/cuda/codegen/plan_lapack.h"
#include "core/cuda/driver/compiler.h"
#include "core/cuda/tuned/plans.h"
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

Strided Dense(DType dtype, const Dims& shape) { return At(dtype, ContiguousLayout(shape)); }

const Strided kAbsent = {AbsentRegion()};
const Workspace kWorkspace = {reinterpret_cast<std::byte*>(4096)};

struct NoLibraries : Libraries {
  std::shared_ptr<LibraryPlan> PlanFor(const Problem&, const Route&) override { return nullptr; }
};

// Collects the distinct variants that the planner chooses for some tasks.
class Catalog {
 public:
  template <typename K>
  void Add(const K& kernel, const std::vector<Strided>& inputs, const Strided& output) {
    const Task task = {
        kernel, {inputs.begin(), inputs.end()}, {output, At(output.dtype, kFlat), output, output}};
    for (const KernelLaunch& launch : Plan(kernel, task, kWorkspace)) Add(launch);
  }

  void Add(const KernelLaunch& launch) {
    if (keys_.insert(KeyOf(launch.variant)).second) variants.push_back(launch.variant);
  }

  void Add(const Steps& steps) {
    for (const Step& step : steps) {
      if (const auto* launch = std::get_if<KernelLaunch>(&step)) Add(*launch);
    }
  }

  template <typename Op>
  void AddTuned(const Op& op, decltype(Task::inputs) inputs, decltype(Task::outputs) outputs) {
    Task task = {{}, std::move(inputs), std::move(outputs)};
    NoLibraries none;
    const MaybePlan plan = PlanFor(op, task, none);
    ASSERT_NE(plan, nullptr);
    if (plan->scratch_bytes > 0) task.outputs.push_back(Dense(kUInt8, {plan->scratch_bytes}));
    Add(plan->expand(task, kWorkspace));
  }

  void AddNorms(DType dtype, int64_t length) {
    const Strided x = Dense(dtype, {64, length}), weight = Dense(dtype, {length}),
                  each = Dense(kFloat32, {64});
    for (const bool centred : {false, true})
      AddTuned(tuned::Norm{centred}, {x, weight, kAbsent}, {x, each, each});
    AddTuned(tuned::NormBackward{}, {x, x, weight, each, each},
             {x, Dense(kFloat32, {2, 2, length})});
  }

  void AddCrossEntropy(DType dtype, int64_t classes) {
    const Strided x = Dense(dtype, {64, classes}), labels = Dense(kInt64, {64}),
                  losses = Dense(kFloat32, {64}), statistics = Dense(kFloat32, {64, 2});
    AddTuned(tuned::CrossEntropy{classes}, {x, labels}, {losses, statistics});
    AddTuned(tuned::CrossEntropyBackward{}, {x, labels, statistics, losses}, {x});
  }

  void AddProducts(DType dtype, int64_t vectors) {
    const Strided x = Dense(dtype, {vectors, 1024});
    for (const DType stored : {dtype, kFloat8E4M3, kFloat8E5M2, kInt8})
      AddTuned(tuned::Product{}, {x, At(stored, kTransposed), kAbsent}, {x});
    for (const Strided& packed : {Dense(kInt8, {1024, 1024}), Dense(kUInt8, {1024, 512})}) {
      for (const bool transposed : {false, true})
        AddTuned(tuned::QuantizedProduct{transposed},
                 {x, packed, Dense(dtype, {1024, 32}), kAbsent}, {x});
    }
  }

  void AddDecoding(DType dtype, int64_t group, int64_t size) {
    const Strided query = Dense(dtype, {1, 2 * group, 1, size}),
                  cache = Dense(dtype, {1, 2, 4096, size});
    AddTuned(tuned::Attention{}, {query, cache, cache, kAbsent},
             {query, Dense(kFloat32, {1, 2 * group, 1, 2})});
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
      for (const int64_t kept : {1024, 50}) {
        if (!IsComplex(dtype)) catalog.Add(SortKernel{}, {rows}, Dense(kInt64, {1024, kept}));
      }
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
  catalog.AddSoftmaxes(kFloat64);
  for (const DType dtype : {kFloat32, kFloat16, kBFloat16}) {
    catalog.AddSoftmaxes(dtype);
    for (const int64_t length : {33, 1024, 8192}) catalog.AddNorms(dtype, length);
    for (const int64_t classes : {10, 50'257}) catalog.AddCrossEntropy(dtype, classes);
    for (const int64_t vectors : {1, 2, 3, 4}) catalog.AddProducts(dtype, vectors);
    for (const int64_t group : {1, 2, 3, 4, 5, 7}) {
      for (const int64_t size : {8, 64, 128}) catalog.AddDecoding(dtype, group, size);
    }
  }
  for (const DType dtype : {kFloat32, kComplex128}) {
    const Strided matrices = Dense(dtype, {4, 8, 8}), taus = Dense(dtype, {4, 8});
    const Task task = {{}, {matrices, taus}, {matrices, Dense(kInt32, {4}), taus, taus}};
    catalog.Add(PlanBatched({LapackKernel::Routine::kQ}, task));
    catalog.Add(PlanRowOrder(task));
  }
  const std::shared_ptr<Fault> faults[1];
  Task guarded = {.inputs = {At(kInt64, kTransposed), At(kInt64, kFlat)},
                  .outputs = {At(kInt64, kFlat)},
                  .guards = {nullptr}};
  Launches launches = Plan(ScatterKernel{{0, 4}}, guarded, kWorkspace);
  MapKernel copy;
  copy.program.Load(0, kInt64);
  for (const Layout& layout : {kTransposed, kFlat}) {
    guarded.inputs = {At(kInt64, layout)};
    launches.push_back(Plan(copy, guarded, kWorkspace)[0]);
  }
  launches.push_back(PlanVerdict(faults, kWorkspace)[0]);
  launches.push_back(PlanRelay(faults, faults, /*lowers=*/true)[0]);
  for (const KernelLaunch& launch : launches) catalog.Add(launch);
  catalog.Add(MatmulKernel{}, {At(kInt64, kFlat), At(kInt64, kFlat)}, At(kInt64, kFlat));
  catalog.Add(ClockKernel{}, {}, At(kInt64, {}));
  return catalog.variants;
}

std::string Disassembled(const std::string& cubin) {
  const std::string path = ::testing::TempDir() + "kernel.cubin";
  std::ofstream(path) << cubin;
  const std::string command = absl::StrCat(NVDISASM, " --print-code ", path, " >", path, ".sass");
  EXPECT_EQ(std::system(command.c_str()), 0);  // NOLINT(bugprone-command-processor)
  return (std::ostringstream() << std::ifstream(path + ".sass").rdbuf()).str();
}

// The most 16-byte loads that a thread starts before an instruction needs the result of one.
int WideLoadsInFlight(const std::string& sass) {
  static const std::regex kWideLoad(R"(LDG\S*\.128\S* R(\d+),)"), kRegister(R"(\bR(\d+))");
  std::set<int> awaited;
  int in_flight = 0, most = 0;
  for (const std::string& line : std::vector<std::string>(absl::StrSplit(sass, '\n'))) {
    std::smatch load;
    const bool is_load = std::regex_search(line, load, kWideLoad);
    for (std::sregex_iterator r(line.begin(), line.end(), kRegister), end; r != end; ++r) {
      if (!awaited.contains(std::stoi((*r)[1]))) continue;
      awaited.clear();
      in_flight = 0;
    }
    if (!is_load) continue;
    for (int word = 0; word < 4; ++word) awaited.insert(std::stoi(load[1]) + word);
    most = std::max(most, ++in_flight);
  }
  return most;
}

class NvrtcTest : public ::testing::TestWithParam<int> {
 protected:
  std::string Compile(const Variant& variant, std::string* report = nullptr) {
    const absl::StatusOr<std::string> cubin =
        compiler_.Compile(SourceOf(variant), GetParam(), report);
    EXPECT_TRUE(cubin.ok() && cubin->starts_with("\177ELF")) << cubin.status().message();
    return cubin.value_or("");
  }

  // None may spill either.
  void ExpectWideLoadsInFlight(const Catalog& catalog, int least) {
    for (const Variant& variant : catalog.variants) {
      SCOPED_TRACE(absl::StrCat(NameOf(variant.form), " of ", variant.dtype, ", variant ",
                                &variant - catalog.variants.data()));
      std::string report;
      const std::string cubin = Compile(variant, &report);
      EXPECT_THAT(report,
                  HasSubstr(" 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads"));
      if (variant.lanes == 1) continue;
      EXPECT_GE(WideLoadsInFlight(Disassembled(cubin)),
                variant.form == Form::kDequantize ? 1 : least);
    }
  }

  const Compiler compiler_{Nvrtc::Load().value(), ""};
};

INSTANTIATE_TEST_SUITE_P(Architectures, NvrtcTest, ::testing::Values(75, 90),
                         ::testing::PrintToStringParamName());

TEST_P(NvrtcTest, GeneratedKernelsCompile) {
  std::vector<Variant> variants = AllVariants();
  std::shuffle(variants.begin(), variants.end(), std::mt19937(GetParam()));
  const int per_form = std::getenv("ALL_KERNELS") ? variants.size() : 4;
  int taken[static_cast<int>(Form::kClock) + 1] = {};
  for (const Variant& variant : variants) {
    if (taken[static_cast<int>(variant.form)]++ < per_form) Compile(variant);
    if (HasFailure()) return;
  }
  EXPECT_EQ(std::ranges::count(taken, 0), 0);
}

// A thread of a map has one pack of each input, and there are many threads.
TEST_P(NvrtcTest, MapsLoadSixteenBytesOfEachInputAtOnce) {
  Catalog one, two;
  for (const Opcode opcode : {kExp, kTanh}) one.AddOp(opcode, kFloat32, kFlat);
  for (const Layout& layout : {kColumn, kTransposed}) one.AddOp(kAdd, kFloat32, layout);
  one.AddCast(kBFloat16, kFloat32, kFlat);
  ExpectWideLoadsInFlight(one, 1);
  for (const Opcode opcode : {kAdd, kDiv, kWhere}) two.AddOp(opcode, kFloat32, kFlat);
  two.AddOp(kAdd, kFloat32, kRow);
  for (const DType dtype : {kFloat16, kBFloat16}) two.AddCast(kFloat32, dtype, kFlat);
  for (const Layout& layout : {kFlat, kTransposed}) two.AddFused(layout, {});
  ExpectWideLoadsInFlight(two, 2);
}

TEST_P(NvrtcTest, ReductionsKeepFourWideLoadsInFlight) {
  Catalog hot;
  for (const Opcode combine : {kAdd, kMaximum}) hot.AddReductions(combine, kFloat32, kFlat);
  hot.AddReductions(kAdd, kBFloat16, kFlat);
  hot.AddFused(kFlat, kAdd);
  ExpectWideLoadsInFlight(hot, 4);
}

TEST_P(NvrtcTest, RowKernelsKeepFourWideLoadsInFlight) {
  Catalog hot;
  for (const DType dtype : {kBFloat16, kFloat32}) {
    hot.AddSoftmaxes(dtype);
    hot.AddNorms(dtype, 4096);
    hot.AddCrossEntropy(dtype, 50'257);
  }
  hot.AddNorms(kBFloat16, 16384);
  ExpectWideLoadsInFlight(hot, 4);
}

TEST_P(NvrtcTest, DecodingKeepsFourWideLoadsInFlight) {
  Catalog hot;
  for (const int64_t vectors : {1, 4}) hot.AddProducts(kBFloat16, vectors);
  for (const int64_t group : {1, 4, 7}) hot.AddDecoding(kBFloat16, group, 128);
  hot.Add(SortKernel{}, {Dense(kFloat32, {1, 128'256})}, Dense(kInt64, {1, 50}));
  ExpectWideLoadsInFlight(hot, 4);
}

TEST(LibrariesTest, TheRealLibrariesHaveEveryFunction) {
  EXPECT_EQ(Cublas::Load().status(), absl::OkStatus());
  EXPECT_EQ(CublasLt::Load().status(), absl::OkStatus());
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
