// The optional parts of the runtime, which parts.def lists.
#pragma once

#include <pith/pith.h>

#include <array>
#include <cstdint>
#include <span>

#include "runtime_stub/base/status.h"
#include "runtime_stub/base/tensor.h"
#include "runtime_stub/simd/microkernels.h"

namespace pith::runtime {

class Convolution;
class Interpreter;
struct Interval;
struct Matrix;
struct LoadedModel;
class Session;
struct Slot;
class States;
class Window;

enum class Part : uint8_t {
#define PITH_PART(name) name,
#include "runtime_stub/catalog/parts.def"
#undef PITH_PART
};

inline constexpr std::array part_names = {
#define PITH_PART(name) #name,
#include "runtime_stub/catalog/parts.def"
#undef PITH_PART
};

/// The ways into the parts that a model needs. The others are null.
struct Parts {
  decltype(&simd::widen) widen = nullptr;
  decltype(&simd::gemv_half) gemv_half = nullptr;
  decltype(&simd::gemv_integer) gemv_integer = nullptr;

  void (*multiply_plain)(CpuFeatures cpu, const Matrix& x, Interval rows, const Matrix& weights,
                         Interval channels, const Epilogue& epilogue) = nullptr;

  decltype(&simd::activate_rows) activate_rows = nullptr;

  Status (Convolution::*run_wide)() const = nullptr;
  void (*convert_row)(ElementType from, const void* source, ElementType to, void* destination,
                      int64_t count) = nullptr;

  Status (Convolution::*run_winograd)(const Window& window) const = nullptr;
  decltype(&simd::small_groups) small_groups = nullptr;
  decltype(&simd::find_wide_depthwise_lines) find_wide_depthwise_lines = nullptr;
  Status (Convolution::*run_few_channels)(int64_t merged_taps) const = nullptr;

  Status (Interpreter::*run_control)(uint32_t node) = nullptr;

  Status (Session::*pack)(size_t input, std::span<const pith_tensor> items) = nullptr;
  void (Session::*unpack)(size_t output) = nullptr;

  Status (*check_demands)(const LoadedModel& model, std::span<const Shape> shapes) = nullptr;

  Status (States::*set_state)(size_t state, const Tensor& tensor) = nullptr;
  Status (States::*prepare_states)(std::span<Shape> shapes) = nullptr;
  Status (States::*carry_states)(std::span<const Slot> outputs) = nullptr;
  Status (States::*show_state)(size_t state, Slot& output) = nullptr;
};

/// Each sets its own members, and is defined beside its code.
namespace parts {
#define PITH_PART(name) void name(Parts& parts);
#include "runtime_stub/catalog/parts.def"
#undef PITH_PART
}  // namespace parts

}  // namespace pith::runtime
