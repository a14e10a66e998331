#include "core/device/route.h"

#include <array>

#include "absl/strings/str_cat.h"

namespace tensord {

std::string NameOf(const Route& route) {
  static constexpr std::array kOps = {
      "cuBLASLt product with a bias", "cuDNN convolution", "cuDNN input gradient",
      "cuDNN weight gradient",        "cuDNN attention",   "cuDNN attention backward"};
  static constexpr std::array kMaskings = {"", ", causal", ", masked"};
  return absl::StrCat(kOps[static_cast<int>(route.op)],
                      route.channels_last ? ", channels last" : "",
                      kMaskings[static_cast<int>(route.masking)], route.padded ? ", padded" : "");
}

std::vector<Route> AllRoutes() {
  using enum Route::Op;
  using enum Route::Masking;
  std::vector<Route> routes;
  for (const DType dtype : {DType::kBFloat16, DType::kFloat16, DType::kFloat32}) {
    routes.push_back({kProduct, dtype});
    for (const bool channels_last : {false, true}) {
      for (const auto op : {kConvolution, kConvolutionInputGradient, kConvolutionWeightGradient})
        routes.push_back({op, dtype, channels_last});
    }
    if (!IsFloat16(dtype)) continue;
    for (const bool padded : {false, true}) {
      for (const auto masking : {kNone, kCausal, kMask}) {
        for (const auto op : {kAttention, kAttentionBackward})
          routes.push_back({.op = op, .dtype = dtype, .masking = masking, .padded = padded});
      }
    }
  }
  return routes;
}

}  // namespace tensord
