#include "tests/emulator/problems.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>
#include <variant>

namespace emulator {
namespace {

using tensord::Convolution;
using tensord::Dims;
using tensord::cuda::Problem;
using enum Problem::AttentionInput;

void Multiply(const Problem& problem, const std::vector<Elements>& x, Elements& out) {
  const int64_t depth = problem.inputs[0].layout.shape[1], columns = std::ssize(x[2]);
  for (int64_t i = 0; i < std::ssize(out); ++i) {
    out[i] = x[2][i % columns];
    for (int64_t k = 0; k < depth; ++k)
      out[i] += x[0][i / columns * depth + k] * x[1][k * columns + i % columns];
  }
}

// The place in the input that a tap of a window reads, or -1 in the padding.
int64_t PlaceOf(const tensord::Stencil& s, const std::array<Dims, 3>& shapes, int64_t window,
                int64_t tap) {
  int64_t place = 0, step = 1;
  for (int d = s.rank() - 1; d >= 0; --d) {
    const int64_t size = shapes[0][d + 2], taps = shapes[1][d + 2], windows = shapes[2][d + 2];
    const int64_t at = window % windows * s.stride[d] + tap % taps * s.dilation[d] - s.padding[d];
    if (at < 0 || at >= size) return -1;
    place += at * step;
    step *= size;
    window /= windows;
    tap /= taps;
  }
  return place;
}

// Like cuDNN, it takes the sizes and the groups from the operands.
void Convolve(const Problem& problem, const Convolution& op, const std::vector<Elements>& known,
              Elements& out) {
  const int unknown = static_cast<int>(op.unknown), first = unknown == 0,
            second = unknown == 2 ? 1 : 2;
  std::array<Dims, 3> shapes;
  shapes[first] = problem.inputs[0].layout.shape;
  shapes[second] = problem.inputs[1].layout.shape;
  shapes[unknown] = problem.outputs[0].layout.shape;
  auto area = [&](int role) {
    return tensord::Numel(tensord::Trailing(shapes[role], op.stencil.rank()));
  };
  const int64_t places = area(0), taps = area(1), windows = area(2), channels = shapes[0][1],
                filters = shapes[1][0], taken = shapes[1][1],
                per_group = filters / (channels / taken);
  for (int64_t pair = 0; pair < windows * taps; ++pair) {
    const int64_t window = pair / taps, tap = pair % taps,
                  place = PlaceOf(op.stencil, shapes, window, tap);
    for (int64_t row = 0; place >= 0 && row < shapes[0][0] * filters; ++row) {
      const int64_t filter = row % filters,
                    base = row / filters * channels + filter / per_group * taken;
      for (int64_t c = 0; c < taken; ++c) {
        const std::array at = {(base + c) * places + place, (filter * taken + c) * taps + tap,
                               row * windows + window};
        out[at[unknown]] += known[0][at[first]] * known[1][at[second]];
      }
    }
  }
}

class Attention {
 public:
  Attention(const Problem& problem, const tensord::tuned::Attention& op,
            const std::vector<Elements>& x)
      : problem_(problem),
        op_(op),
        x_(x),
        query_(problem.inputs[kQuery].layout.shape),
        value_(problem.inputs[kValue].layout.shape) {}

  const char* BrokenRule() const {
    if (!std::ranges::all_of(x_[kBias],
                             [](double bias) { return std::isnan(bias) || bias >= -65504; }))
      return "cuDNN is given a bias that is hugely negative";
    for (const int input : {kQuery, kKey, kValue, kOutput, kLogSumExp, kGradient}) {
      if (input >= std::ssize(x_)) break;
      const Dims& shape = problem_.inputs[input].layout.shape;
      for (int64_t i = 0; i < std::ssize(x_[input]); ++i) {
        const int64_t length =
            Length(input == kKey || input == kValue, i / shape[3] / shape[2] / shape[1]);
        if (i / shape[3] % shape[2] >= length && x_[input][i] != 0)
          return "cuDNN is given padding that is not zeros";
      }
    }
    return nullptr;
  }

  void Forward(std::vector<Elements>& out) const {
    for (int64_t row = 0; row < std::ssize(out[1]); ++row) {
      const std::span<double> result = Row(out[0], row, value_[3]);
      const Elements scores = Scores(row);
      if (scores.empty()) {
        std::ranges::fill(result, out[1][row] = NAN);
        continue;
      }
      const double highest = std::ranges::max(scores);
      double total = 0;
      for (const double score : scores) total += std::exp(score - highest);
      out[1][row] = highest + std::log(total);
      for (int64_t j = 0; j < std::ssize(scores); ++j)
        AddTo(result, std::exp(scores[j] - out[1][row]),
              Row(x_[kValue], KeyRow(row, j), value_[3]));
    }
  }

  // Like cuDNN, it trusts the output and the log-sum-exp that it is given.
  void Backward(std::vector<Elements>& out) const {
    const int64_t depth = query_[3], width = value_[3];
    for (int64_t row = 0; row < std::ssize(x_[kLogSumExp]); ++row) {
      const std::span<const double> grad = Row(x_[kGradient], row, width);
      const double level = Dot(grad, Row(x_[kOutput], row, width));
      const Elements scores = Scores(row);
      if (scores.empty()) std::ranges::fill(Row(out[0], row, depth), NAN);
      for (int64_t j = 0; j < std::ssize(scores); ++j) {
        const int64_t key = KeyRow(row, j);
        const double weight = std::exp(scores[j] - x_[kLogSumExp][row]);
        const double by_score =
            weight * (Dot(grad, Row(x_[kValue], key, width)) - level) * op_.scale;
        AddTo(Row(out[0], row, depth), by_score, Row(x_[kKey], key, depth));
        AddTo(Row(out[1], key, depth), by_score, Row(x_[kQuery], row, depth));
        AddTo(Row(out[2], key, width), weight, grad);
      }
    }
  }

 private:
  static std::span<double> Row(Elements& x, int64_t row, int64_t size) {
    return std::span(x).subspan(row * size, size);
  }
  static std::span<const double> Row(const Elements& x, int64_t row, int64_t size) {
    return std::span(x).subspan(row * size, size);
  }
  static double Dot(std::span<const double> a, std::span<const double> b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
  }
  static void AddTo(std::span<double> sum, double factor, std::span<const double> x) {
    for (size_t i = 0; i < sum.size(); ++i) sum[i] += factor * x[i];
  }

  int64_t Length(bool of_keys, int64_t example) const {
    const Elements& lengths = x_[of_keys ? kKeyLengths : kQueryLengths];
    return lengths.empty() ? (of_keys ? value_ : query_)[2] : lengths[example];
  }

  int64_t KeyRow(int64_t row, int64_t key) const {
    return row / query_[2] / (query_[1] / value_[1]) * value_[2] + key;
  }

  // None for a query in the padding.
  Elements Scores(int64_t row) const {
    const int64_t position = row % query_[2], head = row / query_[2] % query_[1],
                  example = row / query_[2] / query_[1];
    if (position >= Length(false, example)) return {};
    Elements scores(std::min(Length(true, example), op_.causal ? position + 1 : value_[2]));
    for (int64_t j = 0; j < std::ssize(scores); ++j) {
      scores[j] = op_.scale *
                  Dot(Row(x_[kQuery], row, query_[3]), Row(x_[kKey], KeyRow(row, j), query_[3]));
      if (!problem_.has(kBias)) continue;
      const Dims& bias = problem_.inputs[kBias].layout.shape;
      scores[j] +=
          x_[kBias]
            [((example % bias[0] * bias[1] + head % bias[1]) * bias[2] + position) * bias[3] + j];
    }
    return scores;
  }

  const Problem& problem_;
  const tensord::tuned::Attention op_;
  const std::vector<Elements>& x_;
  const Dims query_, value_;  // Their shapes.
};

}  // namespace

const char* Solve(const Problem& problem, const std::vector<Elements>& inputs,
                  std::vector<Elements>& outputs) {
  if (const auto* forward = std::get_if<tensord::tuned::Attention>(&problem.op)) {
    const Attention attention(problem, *forward, inputs);
    attention.Forward(outputs);
    return attention.BrokenRule();
  }
  if (const auto* backward = std::get_if<tensord::tuned::AttentionBackward>(&problem.op)) {
    const Attention attention(problem, *backward, inputs);
    attention.Backward(outputs);
    return attention.BrokenRule();
  }
  const auto* convolution = std::get_if<Convolution>(&problem.op);
  convolution != nullptr ? Convolve(problem, *convolution, inputs, outputs[0])
                         : Multiply(problem, inputs, outputs[0]);
  return nullptr;
}

}  // namespace emulator
