// The ways from a TunedOp to a vendor's library. Each is checked before its first use on a device.
#ifndef CORE_DEVICE_ROUTE_H_
#define CORE_DEVICE_ROUTE_H_

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "core/types/dtype.h"

namespace tensord {

class Device;

// All that decides which kind of graph or call the library gets. Sizes do not.
struct Route {
  enum class Op : uint8_t {
    kProduct,  // With a bias.
    kConvolution,
    kConvolutionInputGradient,
    kConvolutionWeightGradient,
    kAttention,
    kAttentionBackward,
  };
  enum class Masking : uint8_t { kNone, kCausal, kMask };

  Op op;
  DType dtype;
  bool channels_last = false;  // Of a convolution.
  // These two describe attention, which is padded if a length lies between the buckets.
  Masking masking = Masking::kNone;
  bool padded = false;

  auto operator<=>(const Route&) const = default;
};

// Such as "cuDNN attention backward, causal, padded".
std::string NameOf(const Route& route);

std::vector<Route> AllRoutes();

// Says whether a device may take a route, for operands that the library has accepted. It may run
// ops on that device to find out.
using RouteFilter = std::function<bool(Device&, const Route&)>;

}  // namespace tensord

#endif  // CORE_DEVICE_ROUTE_H_
