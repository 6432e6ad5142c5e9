#include "converter/litert/model/forms.h"

#include <algorithm>
#include <bit>
#include <cfloat>

#include "optimizer/ir/bounds.h"
#include "optimizer/ir/queries.h"
#include "optimizer/rules/axes.h"

namespace pith::litert {
namespace {

using enum ElementType;

/// Whether it is select(x < 0, y, x).
bool replaces_negatives(const Node& select) {
  const Node* test = select.input(0).producer(Op::less);
  return test != nullptr && &test->input(0) == &select.input(2) && is_splat(test->input(1), 0);
}

/// `visits_left` is how many more values may be looked at.
bool is_natural(const Value& value, int& visits_left) {
  if (--visits_left < 0) return false;
  if (const Constant* constant = value.constant()) {
    return is_integer(constant->element()) &&
           std::ranges::all_of(constant->integers(), [](int64_t x) { return x >= 0; });
  }
  if (value.element() == boolean || is_unsigned(value.element())) return true;
  const auto natural = [&](const Value* x) { return is_natural(*x, visits_left); };
  const Node* node = value.producer();
  if (node == nullptr) {
    // It is a loop's counter, or what a closed region captures.
    const Node* owner = value.region()->owner();
    if (owner == nullptr) return false;
    if (owner->op() == Op::if_) return natural(&owner->input(value.index() + 1));
    return value.index() == 0 ||
           (owner->op() == Op::while_ && value.index() >= owner->outputs().size() &&
            natural(&owner->input(value.index())));
  }
  switch (node->op()) {
    case Op::shape:
    case Op::iota:
    case Op::arg_min:
    case Op::arg_max:
    case Op::non_zero: return true;
    case Op::top_k: return value.index() == 1;
    case Op::max: return std::ranges::any_of(node->inputs(), natural);
    case Op::mod: return natural(&node->input(1));
    case Op::select:
      if (!replaces_negatives(*node))
        return std::ranges::all_of(node->inputs().subspan(1), natural);
      // An index plus its axis's size is negative only if it is out of range.
      return node->input(1).producer(Op::add) != nullptr || natural(&node->input(1));
    case Op::add:
    case Op::mul:
    case Op::min:
    case Op::concat: return std::ranges::all_of(node->inputs(), natural);
    case Op::cast:
    case Op::reshape:
    case Op::squeeze:
    case Op::unsqueeze:
    case Op::transpose:
    case Op::slice:
    case Op::gather:
    case Op::expand: return natural(&node->input(0));
    default: return false;
  }
}

/// Whether LiteRT's float32 ratio of two sizes picks the nearest entries that the exact one does.
bool has_exact_ratio(Size input, Size output) {
  const auto is_power = [](std::optional<Size> ratio) {
    return ratio && ratio->is_constant() && std::has_single_bit<uint64_t>(ratio->value());
  };
  return is_power(exact_quotient(output, input)) || is_power(exact_quotient(input, output));
}

}  // namespace

bool is_natural(const Value& value) {
  int visits_left = 512;
  return is_natural(value, visits_left);
}

std::optional<FusedActivation> fused_activation(const Attributes& attributes) {
  const auto function = attributes.choice<Activation>("activation");
  if (function == Activation::none) return FusedActivation::none;
  if (function == Activation::relu) return FusedActivation::relu;
  if (function != Activation::clamp) return std::nullopt;
  const std::pair bounds(attributes.real("alpha"), attributes.real("beta"));
  if (bounds == std::pair(0.0F, 6.0F)) return FusedActivation::relu6;
  if (bounds == std::pair(-1.0F, 1.0F)) return FusedActivation::relu_n1_to_1;
  return std::nullopt;
}

std::optional<Builtin> activation_builtin(const Attributes& attributes) {
  const std::optional<FusedActivation> clamp = fused_activation(attributes);
  if (clamp == FusedActivation::relu) return Builtin::relu;
  if (clamp == FusedActivation::relu6) return Builtin::relu6;
  if (clamp == FusedActivation::relu_n1_to_1) return Builtin::relu_n1_to_1;
  const float alpha = attributes.real("alpha");
  switch (attributes.choice<Activation>("activation")) {
    case Activation::hard_swish: return Builtin::hard_swish;
    case Activation::sigmoid: return Builtin::logistic;
    case Activation::tanh: return Builtin::tanh;
    case Activation::gelu:
    case Activation::gelu_tanh: return Builtin::gelu;
    case Activation::leaky_relu: return Builtin::leaky_relu;
    case Activation::elu: return alpha == 1 ? std::optional(Builtin::elu) : std::nullopt;
    default: return std::nullopt;
  }
}

bool has_too_many_axes(const Node& node) {
  const Op op = node.op();
  const Type& y = node.output().type;
  const auto is_whole = [&](const Value* operand) { return operand->type.shape == y.shape; };
  if (op == Op::add || op == Op::sub || op == Op::mul ||
      std::ranges::all_of(node.inputs(), is_whole)) {
    return y.rank() > 6 && op != Op::cast;
  }
  return y.rank() > (op == Op::div || op == Op::min || op == Op::max || op == Op::select ? 5 : 4);
}

std::optional<std::vector<int64_t>> constant_target(const Type& result) {
  std::vector<int64_t> target;
  for (const Size size : *result.shape) target.push_back(size.constant().value_or(-1));
  const auto inferred = std::ranges::count(target, -1);
  if (inferred > 1 || (inferred == 1 && std::ranges::count(target, 0) > 0)) return std::nullopt;
  return target;
}

bool can_mirror(const Node& pad) {
  const std::optional<PadAmounts> amounts = PadAmounts::of(pad);
  if (pad.attributes().choice<PadMode>("mode") != PadMode::reflect || !amounts) return false;
  for (int64_t axis = 0; axis < std::ssize(amounts->before); ++axis) {
    const int64_t most = std::max(amounts->before[axis], amounts->after[axis]);
    if (most > 0 && !less(most, pad.input(0).type.size(axis)).holds()) return false;
  }
  return !amounts->crops();
}

const Value* padding_rows(const Node& pad) {
  const Node* flatten = pad.input(1).producer(Op::reshape);
  const Node* turn = flatten != nullptr ? flatten->input(0).producer(Op::transpose) : nullptr;
  if (turn == nullptr || pad.optional_input(3) != nullptr) return nullptr;
  const Value& rows = turn->input(0);
  const Shape shape = {std::ssize(*pad.input(0).type.shape), 2};
  const bool turns = permutation_of(*turn) == Permutation{1, 0};
  return turns && rows.type == Type::tensor(i32, shape) && is_natural(rows) ? &rows : nullptr;
}

const Value* image_sizes(const Node& resize) {
  const Node* concat = resize.input(1).producer(Op::concat);
  const bool fits = concat != nullptr && concat->inputs().size() == 3 &&
                    concat->input(0).type.count() == 1 &&
                    concat->input(1).type == Type::tensor(i32, Shape{2});
  return fits ? &concat->input(1) : nullptr;
}

Value* result_given_otherwise(const Node& node) {
  if (node.op() == Op::top_k) return &node.output(1);
  return node.op() == Op::shape || node.op() == Op::non_zero ? &node.output() : nullptr;
}

bool takes_result_as_given(const Node& node) {
  if (node.op() != Op::cast && node.op() != Op::transpose) return false;
  const Node* source = node.input(0).producer();
  if (source == nullptr || source->parent() != node.parent() ||
      result_given_otherwise(*source) != &node.input(0))
    return false;
  if (source->op() != Op::non_zero) return node.op() == Op::cast && node.output().element() == i32;
  return node.op() == Op::transpose && permutation_of(node) == Permutation{1, 0};
}

std::vector<WindowAxis> window_of(const Node& node) {
  const Attributes& attributes = node.attributes();
  const auto entry = [&](std::string_view name, int64_t index, int64_t fallback) {
    return attributes.integers(name).empty() ? fallback : attributes.integers(name)[index];
  };
  const auto padding = attributes.choice<Padding>("padding");
  const bool transposed = node.op() == Op::conv_transpose;
  const int64_t count = std::ssize(*node.input(0).type.shape) - 2;
  std::vector<WindowAxis> axes;
  for (int64_t index = 0; index < count; ++index) {
    WindowAxis& axis = axes.emplace_back(WindowAxis{.input = node.input(0).type.size(index + 1),
                                                    .output = node.output().type.size(index + 1),
                                                    .taps = node.has(trait::epilogue)
                                                                ? node.input(1).type.size(index + 1)
                                                                : entry("window", index, 1),
                                                    .stride = entry("strides", index, 1),
                                                    .dilation = entry("dilations", index, 1),
                                                    .before = entry("pads", index, 0),
                                                    .after = entry("pads", count + index, 0)});
    const Size excess = transposed ? (axis.input - 1) * axis.stride + axis.extent() - axis.output
                                   : (axis.output - 1) * axis.stride + axis.extent() - axis.input;
    const Size extra = entry("output_padding", index, 0);
    if (padding != Padding::given) {
      const Size total = max(excess + extra, 0);
      const Size half = floor_div(total, 2);
      axis.before = padding == Padding::same_upper ? half : total - half;
    }
    if (padding != Padding::given || attributes.flag("ceil") || excess.is_constant()) {
      axis.after = transposed ? excess - axis.before : max(excess - axis.before, 0);
    } else {
      axis.after = axis.after - extra;
    }
  }
  return axes;
}

std::optional<WindowPadding> padding_of(const Node& node) {
  const std::vector<WindowAxis> axes = window_of(node);
  const bool transposed = node.op() == Op::conv_transpose;
  const auto is_same = [&](const WindowAxis& axis) {
    const Size total = axis.before + axis.after;
    const bool sized = transposed ? axis.output == axis.input * axis.stride
                                  : axis.output == ceil_div(axis.input, axis.stride);
    return sized && total.is_constant() && total.value() >= 0 && axis.before == total.value() / 2 &&
           total == max(transposed ? axis.extent() - axis.stride
                                   : (axis.output - 1) * axis.stride + axis.extent() - axis.input,
                        0);
  };
  if (std::ranges::all_of(axes, &WindowAxis::is_unpadded)) return WindowPadding::valid;
  const bool says_so = node.attributes().choice<Padding>("padding") == Padding::same_upper;
  // LiteRT's average leaves the padding out.
  if (((says_so && !transposed) || std::ranges::all_of(axes, is_same)) &&
      !node.attributes().flag("count_pads")) {
    return WindowPadding::same;
  }
  return std::nullopt;
}

bool is_plain_transposed(const Node& node) {
  return node.output().type.has_rank(4) && node.output().type.fixed_shape() &&
         node.attributes().integer("groups") == 1 &&
         std::ranges::none_of(window_of(node), &WindowAxis::is_dilated);
}

std::optional<Attributes> resize_options(const Node& resize, size_t first_axis) {
  const Attributes& attributes = resize.attributes();
  const Type& x = resize.input(0).type;
  const Type& y = resize.output().type;
  if (!x.has_rank(4) || x.element != f32 || resize.inputs().size() > 2 ||
      attributes.flag("antialias")) {
    return std::nullopt;
  }
  const auto interpolation = attributes.choice<Interpolation>("interpolation");
  auto coordinates = attributes.choice<Coordinates>("coordinates");
  for (size_t axis = 0; axis < 4; ++axis) {
    const Size from = (*x.shape)[axis];
    const Size to = (*y.shape)[axis];
    if (from == to) continue;
    if (axis != first_axis && axis != first_axis + 1) return std::nullopt;
    if (interpolation == Interpolation::nearest && !has_exact_ratio(from, to)) return std::nullopt;
    // Where the result has a single entry, PyTorch takes the first and LiteRT the middle.
    if (coordinates == Coordinates::pytorch_half_pixel && !less(1, to).holds() &&
        !less_equal(from, to).holds()) {
      return std::nullopt;
    }
  }
  if (coordinates == Coordinates::pytorch_half_pixel) coordinates = Coordinates::half_pixel;
  const bool centres = coordinates == Coordinates::half_pixel;
  const bool corners = coordinates == Coordinates::align_corners;
  const bool origins = coordinates == Coordinates::asymmetric;
  const auto nearest = attributes.choice<NearestMode>("nearest");
  const bool fits = interpolation == Interpolation::nearest
                        ? (origins && nearest == NearestMode::floor) ||
                              (centres && nearest == NearestMode::round_prefer_ceil)
                        : interpolation == Interpolation::linear && (centres || corners || origins);
  if (!fits) return std::nullopt;
  return Attributes{{"align_corners", corners}, {"half_pixel", centres}};
}

bool is_segment_reduction(const Node& scatter) {
  const auto combine = scatter.attributes().choice<Combine>("combine");
  const Value& base = scatter.input(0);
  return base.type.has_rank(1) && combine != Combine::replace &&
         scatter.input(1).element() == i32 &&
         is_splat(base, neutral_element(combine, base.element())) && is_natural(scatter.input(1)) &&
         (base.type.fixed_shape() || base.producer(Op::expand) != nullptr);
}

double neutral_element(Combine combine, ElementType element) {
  const Bounds all = Bounds::of(element);
  if (combine == Combine::min) return is_real(element) ? FLT_MAX : static_cast<double>(all.high);
  if (combine == Combine::max) return is_real(element) ? -FLT_MAX : static_cast<double>(all.low);
  return combine == Combine::mul ? 1 : 0;
}

}  // namespace pith::litert
