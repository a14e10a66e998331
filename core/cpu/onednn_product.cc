#include "core/cpu/onednn_product.h"

#include <algorithm>
#include <limits>
#include <unordered_map>
#include <utility>

#include "core/cpu/onednn.h"

namespace tensord::cpu {
namespace {

using dnnl::memory;

// With a shorter side, the product waits for memory, and packing an operand costs the most.
constexpr int64_t kMinSide = 16;

memory::desc Described(const Strided& operand) {
  const Dims shape = Trailing(operand.layout.shape, 2);
  const auto [column_major, leading] = *MatrixOrderOf(operand.layout);
  return {onednn::ListOf(shape), onednn::TypeOf(operand.dtype),
          column_major ? memory::dims{1, leading} : memory::dims{leading, 1}};
}

}  // namespace

bool SuitsOneDnn(DType operands, const ProductSizes& sizes) {
  return sizes.batches == 1 && std::min({sizes.m, sizes.n, sizes.k}) >= kMinSide &&
         sizes.work() <= onednn::kMaxCost && onednn::HasInstructionsFor(operands);
}

MaybePlan PlanWithOneDnn(const Task& task, int threads) {
  return onednn::CachedPlan(task, "product", threads, [&]() -> MaybePlan {
    const Strided& bias = task.inputs[2];
    const memory::desc row = bias.is_given()
                                 ? memory::desc({1, bias.layout.numel()},
                                                onednn::TypeOf(bias.dtype), memory::format_tag::ab)
                                 : memory::desc();
    const dnnl::matmul::primitive_desc chosen(onednn::Engine(), Described(task.inputs[0]),
                                              Described(task.inputs[1]), row,
                                              Described(task.output()), onednn::Attributes());
    if (onednn::IsReference(chosen)) return nullptr;
    auto run = [chosen, primitive = dnnl::matmul(chosen)](const Task& task,
                                                          const Workers& workers) {
      std::unordered_map<int, memory> arguments;
      for (const auto& [argument, operand] : {std::pair(DNNL_ARG_SRC, &task.inputs[0]),
                                              {DNNL_ARG_WEIGHTS, &task.inputs[1]},
                                              {DNNL_ARG_BIAS, &task.inputs[2]},
                                              {DNNL_ARG_DST, &task.outputs[0]},
                                              {DNNL_ARG_SCRATCHPAD, &task.outputs[1]}}) {
        if (!operand->is_given()) continue;
        arguments[argument] = memory(chosen.query_md(dnnl::query::exec_arg_md, argument),
                                     onednn::Engine(), operand->address());
      }
      onednn::Stream stream(workers);
      primitive.execute(stream.get(), arguments);
    };
    return NewPlan(tuned::Product{}, std::numeric_limits<double>::infinity(), run,
                   std::max<int64_t>(chosen.scratchpad_desc().get_size(), 1));
  });
}

}  // namespace tensord::cpu
