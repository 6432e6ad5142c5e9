// The attributes that pick one of a few alternatives. Files hold the numbers: only ever append.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace pith {

/// A choice's alternatives as text: "first, second, ...".
template <class Enum>
inline constexpr std::string_view alternatives_of = {};

/// Returns the one with this number among such alternatives, if there is one.
constexpr std::optional<std::string_view> alternative(std::string_view list, int64_t number) {
  for (size_t first = 0, end = 0; number >= 0 && end <= list.size(); ++end) {
    if (end < list.size() && list[end] != ',') continue;
    if (number-- == 0) return std::string_view(list.data() + first, end - first);
    first = end + 2;
  }
  return std::nullopt;
}

#define PITH_CHOICE(Name, ...)               \
  enum class Name : uint8_t { __VA_ARGS__ }; \
  template <>                                \
  inline constexpr std::string_view alternatives_of<Name> = #__VA_ARGS__

/// These take the attributes `alpha` and `beta`. Each passes NaN through.
///   clamp         min(max(x, alpha), beta)      leaky_relu  x < 0 ? alpha * x : x
///   hard_sigmoid  clamp(alpha * x + beta, 0, 1) hard_swish  x * clamp(x / 6 + 1 / 2, 0, 1)
///   silu          x * sigmoid(x)                softplus    log(1 + exp(x))
///   elu           x < 0 ? alpha * (exp(x) - 1) : x
PITH_CHOICE(Activation, none, relu, clamp, leaky_relu, hard_sigmoid, hard_swish, sigmoid, silu,
            tanh, gelu, gelu_tanh, softplus, elu);

/// `given` takes the attribute `pads`; the others work them out as ONNX's auto_pad does.
PITH_CHOICE(Padding, given, same_upper, same_lower);

PITH_CHOICE(PadMode, constant, reflect, edge, wrap);

/// How a scattered or accumulated value meets the one that is there.
PITH_CHOICE(Combine, replace, add, mul, min, max);

/// How a cast to f8e8m0 rounds.
PITH_CHOICE(Rounding, up, down, nearest);

PITH_CHOICE(Distribution, uniform, normal);

// These are as in ONNX's Resize and GridSample.
PITH_CHOICE(Interpolation, nearest, linear, cubic);
PITH_CHOICE(Coordinates, half_pixel, half_pixel_symmetric, pytorch_half_pixel, align_corners,
            asymmetric, tf_half_pixel_for_nn, tf_crop_and_resize);
PITH_CHOICE(NearestMode, round_prefer_floor, round_prefer_ceil, floor, ceil);
PITH_CHOICE(Border, zeros, border, reflection);

/// One step of the stack program of the operator `sizes`. `constant` is followed by its value and
/// `dimension` by an operand's index and an axis. `select` takes three from the stack, condition
/// first, and the others two; they are the functions of these names in runtime_stub/base/size.h.
PITH_CHOICE(SizeStep, constant, dimension, add, mul, floor_div, min, max, broadcast, equal, less,
            select);

#undef PITH_CHOICE

}  // namespace pith
