// The operator dft, in double precision and in n log n steps for every length.
//
// A length with small prime factors takes one pass of Stockham's algorithm for each factor. Any
// other is Bluestein's convolution with a chirp, by transforms whose length is a power of two.
#include <algorithm>
#include <bit>
#include <numbers>

#include "runtime_stub/kernels/elementwise/convert.h"
#include "runtime_stub/kernels/work.h"
#include "runtime_stub/math/elementary.h"

namespace pith::runtime {
namespace {

void dft_shape(ShapeRule& rule) {
  rule.require(is_real(rule.element(0)), "a transform needs floats, not {}", {rule.element(0)});
  Sizes shape = rule.shape(0);
  if (!rule.require(shape.size() >= 2, "the shape {} holds no signal", {shape})) return;
  shape.back() = rule.same(shape.back(), 2, "the numbers of parts of a complex number");
  rule.set_shape(0, shape);
}

/// The product of std::complex is a library call, for the sake of infinities.
struct Complex {
  Complex operator+(Complex b) const { return {real + b.real, imaginary + b.imaginary}; }
  Complex operator-(Complex b) const { return {real - b.real, imaginary - b.imaginary}; }
  Complex operator*(Complex b) const {
    return {real * b.real - imaginary * b.imaginary, real * b.imaginary + imaginary * b.real};
  }
  Complex conjugate_over(double divisor) const { return {real / divisor, -imaginary / divisor}; }

  double real;
  double imaginary;
};

/// Returns exp(-2 pi i * part / whole), which is exact at each quarter turn.
Complex turn(int64_t part, int64_t whole) {
  const double angle =
      std::numbers::pi / 2 * static_cast<double>(4 * part % whole) / static_cast<double>(whole);
  Complex point = {math::cos(angle), -math::sin(angle)};
  for (int64_t quarter = 4 * part / whole; quarter > 0; --quarter) {
    point = {point.imaginary, -point.real};
  }
  return point;
}

bool has_small_factors(int64_t length) {
  for (int64_t factor = 2; factor < 32; ++factor) {
    while (length % factor == 0) length /= factor;
  }
  return length == 1;
}

class Transform {
 public:
  explicit Transform(int64_t length)
      : length_(length),
        padded_(has_small_factors(length) ? length : std::bit_ceil<uint64_t>(2 * length - 1)) {}

  /// Returns how many numbers `apply` works in.
  int64_t room() const { return 2 * padded_; }

  /// Returns false if memory has run out.
  bool prepare(KernelContext& context, Complex* work) {
    roots_ = context.scratch<Complex>(padded_ == length_ ? length_ : 2 * padded_ + length_);
    if (roots_ == nullptr) return false;
    if (context.only_measures) return true;
    for (int64_t i = 0; i < padded_; ++i) roots_[i] = turn(i, padded_);
    if (padded_ == length_) return true;
    filter_ = roots_ + padded_;
    chirp_ = filter_ + padded_;
    std::fill_n(work, padded_, Complex{});
    for (int64_t i = 0, square = 0; i < length_; square = (square + 2 * i++ + 1) % (2 * length_)) {
      chirp_[i] = turn(square, 2 * length_);
      work[i] = work[(padded_ - i) % padded_] = chirp_[i].conjugate_over(padded_);
    }
    std::copy_n(passes(work, work + padded_), padded_, filter_);
    return true;
  }

  /// The signal is at the start of `work`. Returns where in `work` its transform is.
  Complex* apply(Complex* work) const {
    if (chirp_ == nullptr) return passes(work, work + padded_);
    for (int64_t i = 0; i < padded_; ++i) work[i] = i < length_ ? work[i] * chirp_[i] : Complex{};
    const Complex* y = passes(work, work + padded_);
    for (int64_t i = 0; i < padded_; ++i) work[i] = (y[i] * filter_[i]).conjugate_over(1);
    y = passes(work, work + padded_);
    for (int64_t i = 0; i < length_; ++i) work[i] = y[i].conjugate_over(1) * chirp_[i];
    return work;
  }

 private:
  /// Goes to and fro between two arrays, and returns the one in which it ends.
  Complex* passes(Complex* from, Complex* to) const {
    for (int64_t stride = 1, radix = 2; stride < padded_; stride *= radix) {
      while (padded_ / stride % radix != 0) ++radix;
      for (int64_t first = 0; first < padded_ / radix; first += stride) {
        butterflies(radix, stride, first, from + first, to + first * radix);
      }
      std::swap(from, to);
    }
    return from;
  }

  /// Does `stride` neighbouring transforms of `radix` points, and turns result k by k * `phase`.
  void butterflies(int64_t radix, int64_t stride, int64_t phase, const Complex* from,
                   Complex* to) const {
    const int64_t apart = padded_ / radix;
    if (radix == 2) {
      for (int64_t i = 0; i < stride; ++i) {
        to[i] = from[i] + from[apart + i];
        to[stride + i] = (from[i] - from[apart + i]) * roots_[phase];
      }
      return;
    }
    for (int64_t k = 0; k < radix; ++k) {
      for (int64_t i = 0; i < stride; ++i) {
        Complex sum = from[i];
        for (int64_t point = 1, root = 0; point < radix; ++point) {
          root += root + k < radix ? k : k - radix;
          sum = sum + from[point * apart + i] * roots_[root * apart];
        }
        to[k * stride + i] = sum * roots_[k * phase];
      }
    }
  }

  int64_t length_;
  int64_t padded_;
  Complex* roots_ = nullptr;
  Complex* chirp_ = nullptr;
  /// The transform of the chirp's conjugate, over `padded_`.
  Complex* filter_ = nullptr;
};

Status run_dft(const KernelCall& call) {
  const Tensor& x = call.input(0);
  const int64_t length = x.shape[x.rank() - 2];
  Transform transform(length);
  PerWorker<Complex> work;
  if (!work.allocate(call.context, transform.room()) || !transform.prepare(call.context, work[0])) {
    return Status::out_of_memory();
  }
  const bool inverse = call.attributes.flag("inverse");
  const int64_t bytes = 2 * length * x.element_size();
  const auto task = [&](int64_t begin, int64_t end, size_t worker) {
    Complex* const signal = work[worker];
    for (int64_t row = begin; row < end; ++row) {
      convert_row(x.element, x.as<const std::byte>() + row * bytes, ElementType::f64, signal,
                  2 * length);
      // The inverse is the conjugate of the conjugate's transform, over the length.
      for (int64_t i = 0; inverse && i < length; ++i) signal[i] = signal[i].conjugate_over(1);
      const bool is_real =
          std::all_of(signal, signal + length, [](Complex z) { return z.imaginary == 0; });
      Complex* const y = transform.apply(signal);
      // These frequencies of a real signal are real. Noise there would turn a phase by 2 pi.
      if (is_real) y[0].imaginary = 0;
      if (is_real && length % 2 == 0) y[length / 2].imaginary = 0;
      for (int64_t i = 0; inverse && i < length; ++i) y[i] = y[i].conjugate_over(length);
      convert_row(ElementType::f64, y, x.element, call.output().as<std::byte>() + row * bytes,
                  2 * length);
    }
  };
  call.context.parallel_for(x.count() / (2 * length), streaming_grain(16 * length), task);
  return {};
}

}  // namespace

const Kernel kernels::dft{dft_shape, run_dft, Kernel::takes_scratch};

}  // namespace pith::runtime
