#include "converter/litert/operators.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "converter/litert/model/forms.h"
#include "converter/litert/model/pairs.h"
#include "converter/litert/refusals.h"
#include "converter/litert/suppression.h"
#include "optimizer/decompose/decompositions.h"
#include "optimizer/ir/queries.h"
#include "optimizer/rules/axes.h"

namespace pith::litert {
namespace {

using enum ElementType;
using B = Builtin;

/// The primitives whose operands LiteRT takes as they are.
const std::map<Op, Builtin> namesakes = {
    {Op::abs, B::abs},
    {Op::neg, B::neg},
    {Op::sign, B::sign},
    {Op::floor, B::floor},
    {Op::ceil, B::ceil},
    {Op::round, B::round},
    {Op::sqrt, B::sqrt},
    {Op::exp, B::exp},
    {Op::log, B::log},
    {Op::sin, B::sin},
    {Op::cos, B::cos},
    {Op::add, B::add},
    {Op::sub, B::sub},
    {Op::mul, B::mul},
    {Op::div, B::div},
    {Op::mod, B::floor_mod},
    {Op::pow, B::pow},
    {Op::min, B::minimum},
    {Op::max, B::maximum},
    {Op::prelu, B::prelu},
    {Op::equal, B::equal},
    {Op::less, B::less},
    {Op::less_equal, B::less_equal},
    {Op::not_, B::logical_not},
    {Op::and_, B::logical_and},
    {Op::or_, B::logical_or},
    {Op::xor_, B::bitwise_xor},
    {Op::shift_right, B::right_shift},
    {Op::select, B::select_v2},
    {Op::cast, B::cast},
    {Op::bitcast, B::bitcast},
};

class Chooser {
 public:
  Chooser(const Node& node, Subgraph& graph, FunctionRef<TensorId(const Value&)> tensor)
      : node_(node), attributes_(node.attributes()), graph_(graph), tensor_(tensor) {}

  Operator choose() {
    switch (node_.op()) {
      case Op::activation: return activation();
      case Op::quantize:
        return need(carried_grid(node_.output()).has_value(), {B::quantize, {in(0)}});
      case Op::dequantize:
        return need(carried_grid(node_.input(0)).has_value(), {B::dequantize, {in(0)}});
      case Op::shape: return shape();
      case Op::iota: return range();
      case Op::identity:
      case Op::reshape:
      case Op::squeeze:
      case Op::unsqueeze: return view();
      case Op::transpose: return {B::transpose, {in(0), words(*permutation_of(node_))}};
      case Op::concat: return {B::concatenation, operands(), {{"axis", axis_of(node_)}}};
      case Op::slice: return has_constant_operands(node_, 1) ? constant_slice() : slice();
      case Op::pad: return pad();
      case Op::expand: return {B::broadcast_to, {in(0), result_shape(1)}};
      case Op::tile: return {B::tile, operands()};
      case Op::gather:
        return need(is_natural(node_.input(1)),
                    {B::gather, operands(), {{"axis", axis_of(node_)}}});
      case Op::scatter_elements: return segment_reduction();
      case Op::reduce_sum: return reduction(B::sum);
      case Op::reduce_mean: return reduction(B::mean);
      case Op::reduce_prod: return reduction(B::reduce_prod);
      case Op::reduce_min: return reduction(x().element == boolean ? B::reduce_all : B::reduce_min);
      case Op::reduce_max: return reduction(x().element == boolean ? B::reduce_any : B::reduce_max);
      case Op::accumulate:
        return need(attributes_.choice<Combine>("combine") == Combine::add,
                    {B::cumsum, {in(0), in_words(1)}, attributes_});
      case Op::arg_min: return extreme_index(B::arg_min);
      case Op::arg_max: return extreme_index(B::arg_max);
      case Op::top_k:
        return need(is_last_axis() && !attributes_.flag("smallest"),
                    {B::topk_v2, {in(0), in_words(1)}});
      case Op::non_zero: return {B::where, {in(0)}};
      case Op::matmul:
        return need(x().rank() > 1 && node_.input(1).type.rank() > 1,
                    {B::batch_matmul, operands(), attributes_});
      case Op::dense: return fully_connected();
      case Op::conv: return convolution();
      case Op::conv_transpose: return transposed_convolution();
      case Op::max_pool: return pool(B::max_pool_2d);
      case Op::average_pool: return pool(B::average_pool_2d);
      case Op::softmax: return need(is_last_axis(), {B::softmax, {in(0)}, {{"beta", 1.0F}}});
      case Op::log_softmax: return need(is_last_axis(), {B::log_softmax, {in(0)}});
      case Op::resize: return resize();
      case Op::non_max_suppression:
        require(is_sorted_suppression(node_));
        return suppression(graph_, operands());
      case Op::random: return random();
      default: return elementwise();
    }
  }

 private:
  void require(bool holds) const {
    if (holds) return;
    const Type& data = node_.inputs().empty() ? y() : x();
    refuse(fmt::format("LiteRT cannot express {} on {}", origin_of(node_), in_brief(data)),
           data.element == f64 ? how_to_retype(f64) : how_to_fix(node_));
  }
  Operator need(bool holds, Operator op) const {
    require(holds);
    return op;
  }

  const Type& x() const { return node_.input(0).type; }
  const Type& y() const { return node_.output().type; }
  bool is_last_axis() const { return axis_of(node_) + 1 == std::ssize(*x().shape); }

  TensorId in(size_t index) const { return tensor_(node_.input(index)); }
  std::vector<TensorId> operands() const {
    std::vector<TensorId> ids;
    for (const Value* operand : node_.inputs()) ids.push_back(tensor_(*operand));
    return ids;
  }

  TensorId words(std::span<const int64_t> numbers, const Shape& shape) const {
    return graph_.add(Constant::of_integers(i32, shape, numbers));
  }
  TensorId words(std::span<const int64_t> numbers) const {
    return words(numbers, {std::ssize(numbers)});
  }
  TensorId in_words(const Value& value) const {
    if (const auto numbers = constant_integers(&value)) {
      return words(*numbers, value.constant()->shape());
    }
    require(value.element() == i32);
    return tensor_(value);
  }
  TensorId in_words(size_t index) const { return in_words(node_.input(index)); }
  /// Returns the result's shape, which that operand holds unless it is fixed.
  TensorId result_shape(size_t index) const {
    if (const auto fixed = y().fixed_shape()) return words(*fixed);
    require(node_.input(index).constant() == nullptr);
    return in_words(index);
  }

  Operator elementwise() const {
    const auto namesake = namesakes.find(node_.op());
    if (node_.op() == Op::custom) {
      refuse(fmt::format("LiteRT has no operator for {}", origin_of(node_)),
             "move it out of the model");
    }
    require(namesake != namesakes.end());
    if (node_.op() == Op::pow) {
      require(node_.input(1).element() == x().element);
      if (is_splat(node_.input(1), -0.5) && x() == y()) return {B::rsqrt, {in(0)}};
    }
    require(!has_too_many_axes(node_));
    if (node_.op() == Op::xor_ && x().element == boolean) return {B::not_equal, operands()};
    return {namesake->second, operands()};
  }

  Operator activation() const {
    const std::optional<Builtin> builtin = activation_builtin(attributes_);
    require(builtin.has_value());
    const bool by_tanh = attributes_.choice<Activation>("activation") == Activation::gelu_tanh;
    return {*builtin, {in(0)}, attributes_.with({{"approximate", by_tanh}})};
  }

  Operator shape() const {
    return need(y().size(0) == std::ssize(*x().shape),
                {B::shape, {in(0)}, {{"type", *type_code(i32)}}});
  }

  Operator range() const {
    const auto number = [&](int64_t value) {
      return graph_.add(Constant::of<int64_t>({}, {value}));
    };
    return need(x().has_rank(0) && x().element == i64, {B::range, {number(0), in(0), number(1)}});
  }

  Operator view() const {
    if (const auto target = constant_target(y())) {
      // An empty constant has no bytes, and would pass for a value that is yet to be computed.
      if (target->empty()) return {B::reshape, {in(0)}, {{"shape", *target}}};
      return {B::reshape, {in(0), words(*target)}};
    }
    if (node_.op() == Op::identity) return {B::bitcast, {in(0)}};
    if (node_.op() == Op::reshape) {
      return need(attributes_.flag("allow_zero"), {B::reshape, {in(0), result_shape(1)}});
    }
    const auto axes = constant_axes(node_.optional_input(1), std::max(x().rank(), y().rank()));
    require(axes.has_value());
    if (node_.op() == Op::squeeze) return {B::squeeze, {in(0)}, {{"axes", *axes}}};
    return need(axes->size() == 1, {B::expand_dims, {in(0), words(*axes)}});
  }

  Operator slice() const {
    require(node_.optional_input(3) == nullptr && node_.inputs().size() == 5 &&
            node_.input(1).type.count() == std::ssize(*x().shape));
    return {B::strided_slice, {in(0), in_words(1), in_words(2), in_words(4)}};
  }

  /// SLICE clamps nothing, so it serves only where the axes that are cut have fixed sizes.
  Operator constant_slice() const {
    const size_t rank = x().rank();
    const std::vector<int64_t> given_starts = *constant_integers(&node_.input(1));
    const std::vector<int64_t> given_ends = *constant_integers(&node_.input(2));
    const auto given_steps = constant_integers(node_.optional_input(4));
    const std::vector<int64_t> axes = constant_axes(node_.optional_input(3), rank)
                                          .value_or(identity_permutation(given_starts.size()));
    std::vector<int64_t> starts(rank, 0);
    std::vector<int64_t> ends(rank, 0);
    std::vector<int64_t> steps(rank, 1);
    int64_t open_ends = (1 << rank) - 1;
    bool plain = true;
    for (size_t index = 0; index < axes.size(); ++index) {
      const int64_t axis = axes[index];
      const int64_t step = steps[axis] =
          std::clamp(given_steps ? (*given_steps)[index] : 1, -far, far);
      int64_t& start = starts[axis] = std::clamp(given_starts[index], -far, far);
      const std::optional<int64_t> size = x().size(axis).constant();
      if (size)
        start = std::clamp<int64_t>(start < 0 ? start + *size : start, 0, *size - (step < 0));
      const int64_t end = std::clamp(given_ends[index], -far, far);
      const bool is_open = end == (step > 0 ? far : -far);
      if (!is_open) {
        // XNNPACK would take an end of 0 for the end of the axis.
        ends[axis] = end == 0 && step > 0 ? -far : end;
        open_ends &= ~(1 << axis);
      }
      plain = plain && step == 1 && (size || (start == 0 && is_open));
    }
    if (!plain) {
      return {B::strided_slice,
              {in(0), words(starts), words(ends), words(steps)},
              {{"end_mask", open_ends}}};
    }
    std::vector<int64_t> sizes;
    for (const Size size : *y().shape) sizes.push_back(size.constant().value_or(-1));
    return {B::slice, {in(0), words(starts), words(sizes)}};
  }

  TensorId pad_amounts() const {
    if (const std::optional<PadAmounts> amounts = PadAmounts::of(node_)) {
      require(!amounts->crops());
      const Shape rows = {std::ssize(amounts->before), 2};
      const Constant columns = Constant::of_integers(i32, {2, rows[0]}, amounts->joined());
      return graph_.add(columns.transposed(Permutation{1, 0}));
    }
    const Value* rows = padding_rows(node_);
    require(rows != nullptr);
    return tensor_(*rows);
  }

  Operator pad() const {
    if (can_mirror(node_)) return {B::mirror_pad, {in(0), pad_amounts()}};
    require(attributes_.choice<PadMode>("mode") == PadMode::constant);
    const Value* filler = node_.optional_input(2);
    if (filler == nullptr || is_splat(*filler, 0)) return {B::pad, {in(0), pad_amounts()}};
    return {B::padv2, {in(0), pad_amounts(), in(2)}};
  }

  Operator segment_reduction() const {
    require(is_segment_reduction(node_));
    static const std::map<Combine, Builtin> builtins = {{Combine::add, B::unsorted_segment_sum},
                                                        {Combine::mul, B::unsorted_segment_prod},
                                                        {Combine::min, B::unsorted_segment_min},
                                                        {Combine::max, B::unsorted_segment_max}};
    const auto fixed = x().fixed_shape();
    const TensorId count = fixed ? words(*fixed) : in_words(node_.input(0).producer()->input(1));
    return {builtins.at(attributes_.choice<Combine>("combine")), {in(2), in(1), count}};
  }

  /// Over no elements, LiteRT's extremes are finite.
  Operator reduction(Builtin builtin) const {
    require(x().count() != 0 || (builtin != B::reduce_min && builtin != B::reduce_max));
    const Value* axes = node_.optional_input(1);
    const auto fixed = axes_or_all(axes, x().rank());
    return {builtin, {in(0), fixed ? words(*fixed) : in_words(1)}, attributes_};
  }

  Operator extreme_index(Builtin builtin) const {
    return need(!attributes_.flag("keep_axes") && !attributes_.flag("last"),
                {builtin, {in(0), words(std::array{axis_of(node_)})}, {{"type", *type_code(i64)}}});
  }

  /// Older kernels need a bias, and so do delegates.
  TensorId bias() const {
    if (node_.optional_input(2) != nullptr) return in(2);
    const std::optional<int64_t> channels = y().size(-1).constant();
    require(channels && node_.module().fold_budget.spend(FoldBudget::of_bias(*channels)));
    return graph_.add(Constant::of({*channels}, std::vector<float>(*channels)));
  }

  Attributes epilogue() const {
    const std::optional<FusedActivation> activation = fused_activation(attributes_);
    require(activation && node_.optional_input(3) == nullptr);
    return {{"activation", *activation}};
  }

  Operator fully_connected() const {
    return {B::fully_connected,
            {in(0), in(1), bias()},
            epilogue().with({{"keep_axes", x().rank() != 2}})};
  }

  Attributes window() const {
    require(x().rank() == 4);
    const std::vector<WindowAxis> axes = window_of(node_);
    const std::optional<WindowPadding> padding = padding_of(node_);
    require(padding.has_value());
    return {{"padding", *padding},
            {"stride_h", axes[0].stride},
            {"stride_w", axes[1].stride},
            {"dilation_h", axes[0].dilation},
            {"dilation_w", axes[1].dilation},
            {"height", axes[0].taps.value()},
            {"width", axes[1].taps.value()}};
  }

  Operator convolution() const {
    Attributes options = window().with(epilogue());
    const int64_t groups = attributes_.integer("groups");
    const Constant* weights = node_.input(1).constant();
    if (groups == 1 || weights == nullptr || weights->shape()[3] != 1) {
      return {B::conv_2d, {in(0), in(1), bias()}, options};
    }
    options.set({"multiplier", weights->shape()[0] / groups});
    const TensorId taps =
        graph_.add(weights->transposed(Permutation{3, 1, 2, 0}), node_.input(1).name);
    return {B::depthwise_conv_2d, {in(0), taps, bias()}, options};
  }

  Operator transposed_convolution() const {
    require(is_plain_transposed(node_) && epilogue().integer("activation") == 0);
    Operator op{B::transpose_conv, {words(*y().fixed_shape()), in(1), in(0)}, window()};
    if (node_.optional_input(2) != nullptr) op.inputs.push_back(in(2));
    return op;
  }

  Operator pool(Builtin builtin) const {
    const Attributes options = window();
    return need(options.integer("dilation_h") == 1 && options.integer("dilation_w") == 1,
                {builtin, {in(0)}, options});
  }

  Operator resize() const {
    const std::optional<Attributes> options = resize_options(node_);
    require(options.has_value());
    const bool nearest =
        attributes_.choice<Interpolation>("interpolation") == Interpolation::nearest;
    const Builtin builtin = nearest ? B::resize_nearest_neighbor : B::resize_bilinear;
    if (y().size(1).is_constant() && y().size(2).is_constant()) {
      return {
          builtin, {in(0), words(std::array{y().size(1).value(), y().size(2).value()})}, *options};
    }
    const Value* sizes = image_sizes(node_);
    require(sizes != nullptr);
    return {builtin, {in(0), tensor_(*sizes)}, *options};
  }

  /// Two seeds of zero ask for a random one.
  Operator random() const {
    const bool normal = attributes_.choice<Distribution>("distribution") == Distribution::normal;
    return need(y().element == f32,
                {normal ? B::random_standard_normal : B::random_uniform,
                 {result_shape(0)},
                 {{"seed", attributes_.integer("seed")}, {"seed2", attributes_.flag("seeded")}}});
  }

  const Node& node_;
  const Attributes& attributes_;
  Subgraph& graph_;
  FunctionRef<TensorId(const Value&)> tensor_;
};

}  // namespace

Operator operator_for(const Node& node, Subgraph& graph,
                      FunctionRef<TensorId(const Value&)> tensor) {
  Operator op = Chooser(node, graph, tensor).choose();
  const BuiltinInfo& row = info(op.builtin);
  const Tensor& data = graph.data(op);
  if (!row.takes(data.element)) {
    refuse(fmt::format("LiteRT cannot compute {} on {}", origin_of(node), name_of(data.element)),
           how_to_retype(data.element));
  }
  if (const size_t rank = std::max(data.shape.size(), node.output().type.rank()); rank > row.rank) {
    refuse(fmt::format("LiteRT cannot compute {} on {} axes", origin_of(node), rank),
           fmt::format("merge them into {} in the model", row.rank));
  }
  return op;
}

}  // namespace pith::litert
