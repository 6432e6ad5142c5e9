#include "converter/litert/weights/rounded_inputs.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "converter/litert/model/blocks.h"
#include "converter/weights/half_floats.h"
#include "converter/weights/uses.h"
#include "optimizer/optimize.h"

namespace pith::litert {
namespace {

using enum ElementType;

/// A matrix as `scale * integer + offset`, with scales that are all positive.
struct KernelWeights {
  Quantization steps;
  /// It has an entry for each block, and is absent where all would be 0.
  std::optional<Constant> offsets;
};

/// Whether float16 keeps the precision of each row's larger scales, and holds its offsets.
bool suits_halves(std::span<const double> scales, size_t blocks) {
  for (size_t first = 0; first < scales.size(); first += blocks) {
    const auto [low, high] = std::ranges::minmax(scales.subspan(first, blocks));
    const double largest = std::max(-low, high);
    if (largest != 0 && !(least_normal_f16 <= largest && largest <= largest_f16 / 16)) return false;
  }
  return true;
}

/// The kernels take neither zero points nor negative scales. Both become offsets, the latter since
/// `-q` does not fit 4 bits, but `-q - 1` does.
std::optional<KernelWeights> kernel_weights(const Quantization& rows) {
  const Shape counts = rows.scales.shape();
  const bool has_blocks = counts[1] > 1;
  const int64_t length = has_blocks ? rows.block[1] : (rows.integers.shape()[1] + 1) / 2 * 2;
  const std::vector<double> given = rows.scales.reals();
  if (has_blocks && !suits_halves(given, counts[1])) return std::nullopt;
  const std::vector zeros = rows.zero_points ? rows.zero_points->reals() : std::vector<double>();
  const std::vector lows = rows.minimums ? rows.minimums->reals() : std::vector<double>();

  const auto stored = [&](double x) {
    return has_blocks ? rounded_to_f16(static_cast<float>(x)) : static_cast<float>(x);
  };
  std::vector<float> scales;
  std::vector<float> offsets;
  std::vector<int8_t> signs;
  for (size_t block = 0; block < given.size(); ++block) {
    const float scale = stored(given[block]);
    const double zero = (zeros.empty() ? 0 : zeros[block]) + (scale < 0 ? 1 : 0);
    offsets.push_back(stored((lows.empty() ? 0 : lows[block]) - scale * zero));
    if (!std::isfinite(offsets.back())) return std::nullopt;
    signs.push_back(!std::isnormal(scale) ? 0 : scale < 0 ? -1 : 1);
    scales.push_back(signs.back() == 0 ? least_normal_f16 : std::abs(scale));
  }

  const Constant whole = padded(rows.integers, 1, counts[1] * length);
  const auto recipe = [=](int64_t first, int64_t count, void* destination) {
    whole.read(first, count, destination);
    for (int8_t& integer : std::span(static_cast<int8_t*>(destination), count)) {
      const int sign = signs[first++ / length];
      integer = static_cast<int8_t>(sign < 0 ? ~integer : sign * integer);
    }
  };
  KernelWeights weights = {{.integers = Constant::derived(i4, whole.shape(), recipe),
                            .block = {1, length},
                            .scales = Constant::of(counts, scales),
                            .allows_byte_inputs = true}};
  if (std::ranges::any_of(offsets, std::identity()))
    weights.offsets = Constant::of(counts, offsets);
  return weights;
}

}  // namespace

Results with_rounded_input(const Match& match) {
  const Value& given = match.node.input(1);
  if (!may_round_inputs(match.node) ||
      (match.rank() == 2 && is_for_nibble_kernel(*given.constant()))) {
    return {};
  }
  const std::optional<Quantization> rows = as_rows(centred(*given.constant()->quantization()));
  const auto weights = rows && fits_nibble_kernel(*rows) ? kernel_weights(*rows) : std::nullopt;
  if (!weights) return {};

  const Shape& shape = rows->integers.shape();
  const int64_t length = weights->steps.block[1];
  const int64_t missing = weights->steps.integers.shape()[1] - shape[1];
  Formula x = match[0].reshape({match[0].integers({-1, shape[1]})});
  if (missing > 0) x = x.pad(1, 0, static_cast<double>(missing));

  const Formula steps = x.constant(Constant::dequantized(weights->steps));
  steps.value().name = given.name;
  Formula y = x.with(match.builder.emit(Op::dense, {x, steps, match.node.optional_input(2)}));
  if (weights->offsets) {
    const Formula offsets = x.constant(*weights->offsets);
    offsets.value().name = given.name + ".offsets";
    const Formula blocks = x.reshape({x.integers({-1, weights->offsets->shape()[1], length})});
    y = y + blocks.sum(2).apply(Op::dense, {offsets});
  }
  if (const auto function = match.attributes.choice<Activation>("activation");
      function != Activation::none) {
    y = y.activate(function, match.attributes.real("alpha"), match.attributes.real("beta"));
  }
  return {y.reshape({match[0].shape(0, -1), x.integers({shape[0]})})};
}

void choose_rounded_inputs(Module& module, const ConvertOptions& options) {
  const bool is_asked = options.weights.integer_activations;
  const bool follows_source = !options.optimize.rewrite_limit &&
                              is_enabled(rule_named("quantized-product"), options.optimize);
  if (!is_asked && follows_source) return;
  std::map<const Value*, Value*> changed;
  walk(module.body(), [&](Node& node) {
    if (node.op() != Op::dense && node.op() != Op::conv) return;
    const Value& weights = node.input(1);
    const Quantization* given = weights.constant() ? weights.constant()->quantization() : nullptr;
    if (given == nullptr || !has_nibbles(*given) || given->allows_byte_inputs == is_asked) return;
    Value*& value = changed[&weights];
    if (value == nullptr) {
      Quantization quantization = *given;
      quantization.allows_byte_inputs = is_asked;
      value = &module.constant(Constant::dequantized(std::move(quantization)));
      value->name = weights.name;
    }
    node.set_input(1, value);
  });
}

}  // namespace pith::litert
