// Fourier transforms, and the windows and filter banks that go with them.
#include <numbers>
#include <numeric>

#include "converter/onnx/importer_table.h"
#include "converter/onnx/importers/operands.h"
#include "optimizer/ir/queries.h"

namespace pith {
namespace {

/// Reads a scalar operand of any integer type, as a size.
std::optional<Formula> optional_size(NodeImport& node, size_t index) {
  const std::optional<Formula> scalar = optional_term(node, index);
  if (!scalar) return std::nullopt;
  return scalar->cast(ElementType::i64).reshape({1});
}

Formula size_input(NodeImport& node, size_t index) {
  node.input(index);
  return *optional_size(node, index);
}

/// Cuts an axis short, or lengthens it with zeros.
Formula fitted(const Formula& x, int64_t axis, const Formula& size) {
  const Formula growth = size - x.size(axis);
  return is_splat(growth, 0) ? x : x.pad(axis, 0, growth);
}

/// Transforms real [..., length, 1] or complex [..., length, 2] signals.
Formula transform(const Formula& signals, bool inverse = false) {
  return fitted(signals, -1, 2).apply(Op::dft, {}, {{"inverse", inverse}});
}

/// Keeps the frequencies that determine the spectrum of a real signal.
Formula one_side(const Formula& spectra) { return spectra.slice(-2, 0, spectra.size(-2) / 2 + 1); }

/// Recovers real signals from one-sided spectra. A frequency also counts for its mirror image.
Formula real_signals(const Formula& spectra, const Formula& length) {
  const Formula twice = length.iota().unsqueeze({1}) * 2;
  const Formula counts = (twice <= length).cast(spectra.element()) +
                         ((0 < twice) & (twice < length)).cast(spectra.element());
  return transform(fitted(spectra, -2, length) * counts, true).slice(-1, 0, 1);
}

void import_dft(NodeImport& node) {
  const Formula x = input_term(node, 0);
  const bool inverse = node.flag("inverse");
  const bool onesided = node.flag("onesided");
  const Formula axis = node.opset() < 20 ? x.integers({node.integer("axis", 1)})
                                         : optional_size(node, 2).value_or(x.integers({-2}));
  if (const auto known = constant_integers(&axis.value()); known && x.type().ranked()) {
    if (node.axis_in(known->front(), x.type().rank()) + 1 == x.type().rank()) {
      throw TypeError("DFT cannot run along the last axis, which holds the parts of a number");
    }
  }
  const Formula before = x.shape().slice(0, 0, axis);
  const Formula size = x.shape().gather(axis);
  const Formula after = x.shape().slice(0, axis + 1, -1);
  const Formula length =
      optional_size(node, 1).value_or(inverse && onesided ? (size - 1) * 2 : size);

  const Formula::List grouped = {product_of(before), size, product_of(after), x.size(-1)};
  const Formula signals = widened(x).reshape(grouped).transpose({0, 2, 1, 3});
  const Formula whole = transform(fitted(signals, -2, length), inverse && !onesided);
  const Formula y = !onesided ? whole : inverse ? real_signals(signals, length) : one_side(whole);
  Formula::List shape = {before, y.size(2), after, y.size(3)};
  if (x.type().ranked() && axis.value().constant() == nullptr) {
    // This way the rank stays known.
    const Formula given = concat({x.shape(0, -1), y.size(3)}, 0);
    shape = {where(equals(x.axes(), x.axes().gather(axis)), y.size(2), given)};
  }
  node.set_output(y.transpose({0, 2, 1, 3}).reshape(shape).cast(x.element()));
}

/// Cuts [batch, samples, parts] into [batch, frames, length, parts]. It gathers runs of samples
/// that are as long as can be, since a signal of a fixed length has its indices in the file.
Formula frames_of(const Formula& signal, const Formula& step, const Formula& length) {
  const Constant* steps = step.value().constant();
  const Constant* lengths = length.value().constant();
  const bool are_known = steps != nullptr && lengths != nullptr && steps->integer(0) > 0;
  const Formula run =
      signal.integers({are_known ? std::gcd(steps->integer(0), lengths->integer(0)) : 1});
  const Formula count = signal.size(1) / run;
  const Formula runs =
      signal.slice(1, 0, count * run).reshape({signal.size(0), count, run, signal.size(2)});
  const Formula starts = ((signal.size(1) - length + step) / step).iota() * (step / run);
  return runs.gather(starts.unsqueeze({1}) + (length / run).iota(), 1).merge_axes(2, 4);
}

void import_stft(NodeImport& node) {
  const Formula x = input_term(node, 0);
  // PyTorch leaves out the last axis of a real signal.
  const Formula signal = x.type().has_rank(2) ? widened(x).unsqueeze({2}) : widened(x);
  expect_rank(signal, 3, "the signal");
  const Formula step = size_input(node, 1);
  const std::optional<Formula> window = optional_term(node, 2);
  const Formula length = optional_size(node, 3).value_or(window ? window->size(0) : x.size(1));
  Formula frames = frames_of(signal, step, length);
  if (window) frames = frames * widened(*window).reshape({length, 1});
  const Formula spectra = transform(frames);
  node.set_output((node.flag("onesided", true) ? one_side(spectra) : spectra).cast(x.element()));
}

/// The window is the sum of terms[k] * cos(2 pi k n / period).
void import_cosine_window(NodeImport& node, const std::vector<double>& terms) {
  const Formula size = size_input(node, 0);
  const Formula period = (node.flag("periodic", true) ? size : size - 1).cast(ElementType::f64);
  const Formula angles = size.iota().cast(ElementType::f64) * (2 * std::numbers::pi) / period;
  Formula sum = terms[0];
  for (size_t k = 1; k < terms.size(); ++k) sum = sum + (angles * k).apply(Op::cos) * terms[k];
  node.set_output(sum.cast(node.element("output_datatype", ElementType::f32)));
}

void import_hann_window(NodeImport& node) { import_cosine_window(node, {0.5, -0.5}); }

void import_blackman_window(NodeImport& node) { import_cosine_window(node, {0.42, -0.5, 0.08}); }

void import_hamming_window_17(NodeImport& node) {
  import_cosine_window(node, {25.0 / 46, -21.0 / 46});
}

void import_hamming_window(NodeImport& node) {
  import_cosine_window(node, {node.real("alpha", 0.54F), -node.real("beta", 0.46F)});
}

/// Each band is a triangle over whole bins, from its left neighbour's peak to its right one's.
void import_mel_weight_matrix(NodeImport& node) {
  const auto real = [](const Formula& x) { return x.cast(ElementType::f64); };
  const auto mel = [&](size_t index) {
    return (real(input_term(node, index)).reshape({}) / 700 + 1).apply(Op::log);
  };
  const Formula bands = size_input(node, 0);
  const Formula length = size_input(node, 1);
  const Formula lowest = mel(3);
  const Formula mels = real((bands + 2).iota()) * ((mel(4) - lowest) / real(bands + 2)) + lowest;
  const Formula hertz = (mels.apply(Op::exp) - 1) * 700;
  const Formula peaks = (real(length + 1) * hertz / real(size_input(node, 2))).apply(Op::floor);

  const Formula bins = real((length / 2 + 1).iota()).unsqueeze({1});
  const Formula peak = peaks.slice(0, 1, -1);
  const Formula foot = where(bins < peak, peaks.slice(0, 0, -2), peaks.slice(0, 2));
  const Formula slope = where(equals(foot, peak), 0, (bins - foot) / (peak - foot));
  const Formula weights = where(equals(bins, peak), 1, maximum(slope, 0));
  node.set_output(weights.cast(node.element("output_datatype", ElementType::f32)));
}

}  // namespace

std::vector<Importer> signal_importers() {
  return {
      {domain::onnx, "BlackmanWindow", 17, import_blackman_window},
      {domain::onnx, "DFT", 17, import_dft},
      {domain::onnx, "HammingWindow", 17, import_hamming_window_17},
      {domain::onnx, "HammingWindow", 29, import_hamming_window},
      {domain::onnx, "HannWindow", 17, import_hann_window},
      {domain::onnx, "MelWeightMatrix", 17, import_mel_weight_matrix},
      {domain::onnx, "STFT", 17, import_stft},
  };
}

}  // namespace pith
