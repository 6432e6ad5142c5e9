#include "converter/steps/places.h"

#include <algorithm>

#include "optimizer/ir/queries.h"
#include "optimizer/rules/axes.h"

namespace pith {
namespace {

class Follower {
 public:
  Follower(const Node& node, Place result)
      : node_(node),
        result_(result),
        axis_(static_cast<int64_t>(result.axis)),
        from_end_(axis_ - std::ssize(*node.output().type.shape)),
        places_(node.inputs().size()) {}

  std::optional<Places> run() && {
    return follow() ? std::optional(std::move(places_)) : std::nullopt;
  }

 private:
  bool follow() {
    if (node_.has(trait::elementwise)) return broadcast_all();
    if (node_.has(trait::reduction)) {
      const auto axes = axes_or_all(node_.optional_input(1), node_.input(0).type.rank());
      return axes && reduce(*axes);
    }
    if (is_reshape(node_)) return reshape();
    switch (node_.op()) {
      case Op::identity: return put(0, axis_);
      case Op::expand: return broadcast(0, from_end_);
      case Op::transpose: return put(0, (*permutation_of(node_))[axis_]);
      case Op::concat: return axis_ != axis_of(node_) && broadcast_all();
      case Op::tile: return is_as_long(node_.input(0)) && put(0, axis_);
      case Op::slice: return slice();
      case Op::gather: return gather();
      case Op::gather_elements:
      case Op::scatter_elements: return elements();
      case Op::quantize:
      case Op::dequantize: return node_.input(1).type.count() == 1 && put(0, axis_);
      case Op::arg_min:
      case Op::arg_max: return reduce({axis_of(node_)});
      case Op::top_k:
      case Op::softmax:
      case Op::log_softmax: return axis_ != axis_of(node_) && put(0, axis_);
      case Op::layer_norm:
      case Op::rms_norm: return axis_ < axis_of(node_) && put(0, axis_);
      case Op::rotary: return from_end_ < -1 && broadcast_all();
      case Op::dense:
      case Op::half_dense:
      case Op::quantized_dense:
      case Op::blockwise_dense: return from_end_ < -1 && put(0, axis_) && broadcast(3, from_end_);
      case Op::matmul: return matmul();
      case Op::attention: return attention();
      default: return false;
    }
  }

  bool is_as_long(const Value& operand) const {
    return operand.type.size(axis_) == node_.output().type.size(axis_);
  }

  bool put(size_t operand, int64_t axis) {
    places_[operand] = result_;
    places_[operand]->axis = node_.input(operand).type.from_front(axis);
    return true;
  }

  /// The operand may be absent, lack the axis, or have it at a size of 1.
  bool broadcast(size_t operand, int64_t from_end) {
    const Value* value = node_.optional_input(operand);
    if (value == nullptr || std::ssize(*value->type.shape) < -from_end) return true;
    return value->type.size(from_end) == 1 || put(operand, from_end);
  }

  bool broadcast_all() {
    for (size_t operand = 0; operand < places_.size(); ++operand) broadcast(operand, from_end_);
    return true;
  }

  bool reduce(const std::vector<int64_t>& axes) {
    if (node_.attributes().flag("keep_axes")) {
      return std::ranges::count(axes, axis_) == 0 && put(0, axis_);
    }
    std::vector<int64_t> kept = identity_permutation(node_.input(0).type.rank());
    std::erase_if(kept, [&](int64_t axis) { return std::ranges::count(axes, axis) > 0; });
    return put(0, kept[axis_]);
  }

  /// The tokens stay as far apart in memory as they were.
  bool reshape() {
    const auto after = [](const Value& value, size_t axis) {
      return product(std::span(*value.type.shape).subspan(axis + 1));
    };
    const Size stride = after(node_.output(), result_.axis) * result_.inner;
    const Value& x = node_.input(0);
    for (size_t axis = 0; axis < x.type.rank(); ++axis) {
      const std::optional<Size> inner = exact_quotient(stride, after(x, axis));
      if (!inner || !inner->is_constant() ||
          !exact_quotient(x.type.size(axis), *inner * result_.length)) {
        continue;
      }
      places_[0] = {axis, result_.length, inner->value()};
      return true;
    }
    return false;
  }

  bool slice() {
    const auto axes = constant_axes(node_.optional_input(3), node_.input(0).type.rank());
    if (!axes) return false;
    const bool is_whole = is_as_long(node_.input(0)) &&
                          (node_.optional_input(4) == nullptr || is_splat(node_.input(4), 1));
    return (is_whole || std::ranges::count(*axes, axis_) == 0) && put(0, axis_);
  }

  bool gather() {
    const int64_t first = axis_of(node_);
    if (axis_ < first) return put(0, axis_);
    const bool is_index = axis_ < first + std::ssize(*node_.input(1).type.shape);
    return is_index ? put(1, axis_ - first) : put(0, from_end_);
  }

  /// Along the axes that are not indexed, the operands of these two line up.
  bool elements() {
    if (axis_ == axis_of(node_)) return node_.op() == Op::gather_elements && put(1, axis_);
    const auto lines_up = [&](const Value* operand) { return is_as_long(*operand); };
    if (!std::ranges::all_of(node_.inputs(), lines_up)) return false;
    std::ranges::fill(places_, result_);
    return true;
  }

  bool matmul() {
    if (node_.input(0).type.rank() < 2 || node_.input(1).type.rank() < 2) return false;
    if (from_end_ < -2) return broadcast_all();
    if (from_end_ == -2) return put(0, node_.attributes().flag("transpose_a") ? -1 : -2);
    return put(1, node_.attributes().flag("transpose_b") ? -2 : -1);
  }

  bool attention() {
    const auto queries_axis = [&](std::string_view flag) {
      return node_.attributes().flag(flag) ? 1 : 2;
    };
    const int64_t queries = queries_axis("q_by_token");
    return axis_ == queries_axis("result_by_token") &&
           node_.input(0).type.size(queries) == result_.length && put(0, queries) &&
           broadcast(3, -2) && broadcast(4, -2);
  }

  const Node& node_;
  Place result_;
  int64_t axis_;
  int64_t from_end_;
  Places places_;
};

}  // namespace

std::optional<Places> operand_places(const Node& node, Place result) {
  return is_ranked(node) ? Follower(node, result).run() : std::nullopt;
}

}  // namespace pith
