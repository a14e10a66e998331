// Runs of plain arithmetic, interpreted a few vectors at a time.
#include <algorithm>
#include <array>
#include <cstdint>

#include "core/cpu/loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/cpu/chain_loops.cc"
#include "hwy/foreach_target.h"

#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// The processor fetches too little ahead by itself, with so much work between the loads.
constexpr int64_t kBytesAhead = 2048;

// Takes `kVectors` vectors through all the links. If that is one, only `count` lanes are used.
template <typename T, int kVectors>
HWY_INLINE void RunLinks(absl::Span<const Link> links, int64_t first, int64_t count) {
  constexpr hn::ScalableTag<T> kTag;
  constexpr int64_t kLanes = hn::MaxLanes(kTag);
  using Vector = hn::Vec<decltype(kTag)>;
  std::array<Vector, kVectors> values = {};

  auto with = [&](Link::Source source, auto function) HWY_ATTR {
    if (source.kind == Link::Source::kRepeated) {
      const Vector repeated = hn::Set(kTag, *static_cast<const T*>(source.data));
#pragma GCC unroll 16
      for (Vector& value : values) value = function(value, repeated);
      return;
    }
    const T* from = static_cast<const T*>(source.data) + first;
    if (source.kind == Link::Source::kStreamed) {
#pragma GCC unroll 16
      for (size_t byte = 0; byte < sizeof(values); byte += kLineBytes)
        __builtin_prefetch(reinterpret_cast<const char*>(from) + kBytesAhead + byte);
    }
#pragma GCC unroll 16
    for (int v = 0; v < kVectors; ++v) {
      values[v] = function(values[v], kVectors > 1 ? hn::LoadU(kTag, from + v * kLanes)
                                                   : hn::LoadN(kTag, from, count));
    }
  };
  for (const Link& link : links) {
    if (link.start.kind != Link::Source::kNone)
      with(link.start, [](Vector, Vector x) HWY_ATTR { return x; });
    if (link.opcode == Opcode::kMul) {
      with(link.operand, [](Vector a, Vector b) HWY_ATTR { return a * b; });
    } else if (link.opcode == Opcode::kAdd) {
      with(link.operand, [](Vector a, Vector b) HWY_ATTR { return a + b; });
    } else if (link.opcode == Opcode::kSub) {
      link.reversed ? with(link.operand, [](Vector b, Vector a) HWY_ATTR { return a - b; })
                    : with(link.operand, [](Vector a, Vector b) HWY_ATTR { return a - b; });
    } else if (link.opcode == Opcode::kDiv) {
      link.reversed ? with(link.operand, [](Vector b, Vector a) HWY_ATTR { return a / b; })
                    : with(link.operand, [](Vector a, Vector b) HWY_ATTR { return a / b; });
    } else {
#pragma GCC unroll 16
      for (Vector& value : values) value = hn::Sqrt(value);
    }
    if (link.out == nullptr) continue;
    T* to = static_cast<T*>(link.out) + first;
#pragma GCC unroll 16
    for (int v = 0; v < kVectors; ++v) {
      kVectors > 1 ? hn::StoreU(values[v], kTag, to + v * kLanes)
                   : hn::StoreN(values[v], kTag, to, count);
    }
  }
}

template <typename T>
HWY_FLATTEN void ChainLoop(absl::Span<const Link> links, int64_t count) {
  constexpr int kVectors = 8;
  constexpr int64_t kLanes = hn::MaxLanes(hn::ScalableTag<T>()), kStrip = kVectors * kLanes;
  int64_t i = 0;
  for (; i + kStrip <= count; i += kStrip) RunLinks<T, kVectors>(links, i, kStrip);
  for (; i < count; i += kLanes) RunLinks<T, 1>(links, i, std::min(kLanes, count - i));
}

Chain FindChainForTarget(DType dtype) {
  return dtype == DType::kFloat32 ? &ChainLoop<float> : &ChainLoop<double>;
}

}  // namespace tensord::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::cpu {

HWY_EXPORT(FindChainForTarget);

Chain FindChain(DType dtype) { return HWY_DYNAMIC_DISPATCH(FindChainForTarget)(dtype); }

}  // namespace tensord::cpu
#endif  // HWY_ONCE
