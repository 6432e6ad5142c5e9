// Some of LiteRT's kernels give stray shapes, fail or crash on an empty tensor. Such a node works
// on its operands' twins instead, in which each empty axis has one entry, and its result is cropped
// to nothing again. The nodes that follow stay on twins while they can, so a whole network costs
// one pad and one slice, which change nothing unless an axis is empty.
#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "converter/litert/guards/guards.h"
#include "converter/litert/guards/twins.h"
#include "converter/litert/model/forms.h"
#include "optimizer/decompose/match.h"
#include "optimizer/ir/size_substitution.h"
#include "optimizer/rules/axes.h"

namespace pith::litert {
namespace {

bool is_window(const Node& node) {
  return node.op() == Op::conv || node.op() == Op::conv_transpose || node.op() == Op::max_pool ||
         node.op() == Op::average_pool;
}

std::span<const Size> shape_of(const Value& value) { return *value.type.shape; }

/// Returns the sizes that a node's kernel cannot take as 0.
std::vector<Size> fragile_sizes(const Node& node) {
  if (node.inputs().empty() || !is_ranked(node)) return {};
  const Type& x = node.input(0).type;
  if (is_window(node)) return {x.size(0)};
  switch (node.op()) {
    case Op::softmax:
    case Op::log_softmax: return {x.size(axis_of(node))};
    case Op::matmul: {
      const Type& other = node.input(1).type;
      // An empty batch does no harm, unless it broadcasts.
      const int64_t batch_axes = std::ssize(*x.shape) - 2;
      const bool is_alike = std::equal(x.shape->begin(), x.shape->end() - 2, other.shape->begin(),
                                       other.shape->end() - 2);
      std::vector<Size> sizes;
      for (const Type* operand : {&x, &other}) {
        sizes.insert(sizes.end(), operand->shape->begin() + (is_alike ? batch_axes : 0),
                     operand->shape->end());
      }
      return sizes;
    }
    case Op::pad: return can_mirror(node) ? *x.shape : std::vector<Size>();
    default: return {};
  }
}

/// Tells which sizes may be 0 in a run that would otherwise succeed.
class Emptiness {
 public:
  /// A window needs something to slide over.
  explicit Emptiness(const Module& module) {
    for (const Node* node : module.body().nodes()) {
      if (!is_window(*node) || !is_ranked(*node)) continue;
      for (const Value* picture : {&node->input(0), &node->output()}) {
        for (const Size side : shape_of(*picture).subspan(1)) positive_.insert(side.expression());
      }
    }
  }

  bool may_be_zero(Size size) const {
    if (size.is_constant() || positive_.contains(size.expression()) || less(0, size).holds()) {
      return false;
    }
    const std::optional<SizeOperation> last = last_operation(size);
    if (!last || (last->step != SizeStep::mul && last->step != SizeStep::broadcast)) return true;
    return std::ranges::any_of(last->operands, [&](Size part) { return may_be_zero(part); });
  }

 private:
  std::set<SizeKey> positive_;
};

/// Whether `whole` is a size that `is_part` picks, or what such a size broadcasts to. It is then 0
/// whenever that one is.
bool broadcasts(Size whole, FunctionRef<bool(Size)> is_part) {
  if (is_part(whole)) return true;
  const std::optional<SizeOperation> last = last_operation(whole);
  return last && last->step == SizeStep::broadcast &&
         std::ranges::any_of(last->operands, [&](Size each) { return broadcasts(each, is_part); });
}

/// Returns the axes of a value that are empty whenever `size` is 0.
std::vector<size_t> axes_emptied_by(Size size, const Value& value) {
  std::vector<size_t> axes;
  for (size_t axis = 0; axis < value.type.rank(); ++axis) {
    if (broadcasts(shape_of(value)[axis], [&](Size part) { return part == size; })) {
      axes.push_back(axis);
    }
  }
  return axes;
}

bool has_constant_target(const Node& node) {
  return is_reshape(node) && constant_target(node.output().type);
}

/// Whether the node has no operand that holds sizes, and cannot fail on made-up entries.
bool takes_any_twin(const Node& node) {
  if (node.has(trait::shape_only) || node.has(trait::dynamic) || node.has(trait::impure) ||
      (node.has(trait::checks_integers) && is_integer(node.output().element()))) {
    return false;
  }
  // Bytes keep their scale only as long as nothing but a `dequantize` reads them.
  if (node.op() == Op::quantize) {
    return std::ranges::all_of(node.output().uses(),
                               [](const Use& use) { return use.user->op() == Op::dequantize; });
  }
  return node.has(trait::elementwise) || node.has(trait::epilogue) || node.op() == Op::matmul ||
         node.op() == Op::concat || has_constant_operands(node, 1) || has_constant_target(node);
}

/// Over no elements, LiteRT's largest and least floats are finite.
void guard_extreme(Node& node) {
  const Type& type = node.input(0).type;
  if (!is_real(type.element) || type.fixed_shape() || Reduced::by(node)) return;
  Value& extreme = node.output();
  const std::vector uses(extreme.uses().begin(), extreme.uses().end());
  Builder builder(*node.next());
  const Formula is_empty = equals(Formula(builder, node.input(0)).count().reshape({}), 0);
  const double nothing = node.op() == Op::reduce_max ? -INFINITY : INFINITY;
  Value& guarded = where(is_empty, nothing, Formula(builder, extreme));
  for (const auto [user, operand] : uses) user->set_input(operand, &guarded);
}

/// LiteRT's bilinear resize refuses a result without rows or columns.
void guard_resize(Node& node, const Emptiness& emptiness) {
  const std::optional<Attributes> options = resize_options(node);
  if (!options || node.attributes().choice<Interpolation>("interpolation") != Interpolation::linear)
    return;
  const Type& x = node.input(0).type;
  const Type& y = node.output().type;
  if (!emptiness.may_be_zero(y.size(1)) && !emptiness.may_be_zero(y.size(2))) return;
  Builder builder(node);
  const Twin source = Twin::of({builder, node.input(0)}, [&](Size size) {
    return size != x.size(0) && size != x.size(3) && emptiness.may_be_zero(size);
  });
  const Formula sizes(builder, node.input(1));
  const Formula sides = maximum(sizes.slice(0, 1, 3), 1);
  Attributes attributes = node.attributes();
  if (options->flag("half_pixel")) attributes.set({"coordinates", Coordinates::half_pixel});
  const Formula larger = concat({sizes.slice(0, 0, 1), sides, sizes.slice(0, 3)}, 0);
  Twin result{&builder.emit(Op::resize, {source.tensor, larger}, attributes)};
  for (const int64_t axis : {1, 2}) {
    result.presence[axis] = &presence_of(sizes, axis).value();
  }
  node.output().replace_uses_with(result.cropped(builder, y));
}

/// XNNPACK merges a constant pad into the window that follows, which then needs something within
/// the border. Where the border alone would do, this makes the amounts depend on a size.
void guard_border(Node& window, const Emptiness& emptiness) {
  Node* pad = window.input(0).producer(Op::pad);
  const std::optional<PadAmounts> amounts = pad != nullptr ? PadAmounts::of(*pad) : std::nullopt;
  if (!amounts || amounts->crops() ||
      pad->attributes().choice<PadMode>("mode") != PadMode::constant)
    return;
  const std::vector<WindowAxis> axes = window_of(window);
  for (int64_t axis = 1; axis <= std::ssize(axes); ++axis) {
    const int64_t border = amounts->before[axis] + amounts->after[axis];
    if (!emptiness.may_be_zero(pad->input(0).type.size(axis)) ||
        !less_equal(axes[axis - 1].extent(), border).holds())
      continue;
    Builder builder(*pad);
    const Formula x(builder, pad->input(0));
    const Formula rows = transposed_matrix(words(x.integers(amounts->joined())).reshape({2, -1}));
    const Formula either = rows.unsqueeze({0}).expand({2, 1, 1});
    const Formula chosen = either.gather(presence_of(x.shape(), axis).reshape({}));
    return pad->set_inputs({x, transposed_matrix(chosen).flattened(), pad->optional_input(2)});
  }
}

/// Moves nodes onto twins, in the order in which they run.
class Twinning {
 public:
  Twinning(const Module& module, const Emptiness& emptiness) {
    walk(module.body(), [&](const Node& node) {
      for (const Size size : fragile_sizes(node)) {
        if (emptiness.may_be_zero(size)) padded_.insert(size.expression());
      }
    });
  }

  void visit(Node& node) {
    const auto needs_entry = [&](Size size) { return is_padded(size); };
    if (std::ranges::none_of(fragile_sizes(node), needs_entry) && !can_follow(node)) return;
    Builder builder(node);
    const Twin twin = on_twins(builder, node);
    Value& result = twin.cropped(builder, node.output().type);
    result.name = node.output().name;
    if (!twin.presence.empty()) twins_.emplace(&result, twin);
    node.output().replace_uses_with(result);
    const Values operands = node.inputs();
    node.erase();
    // A crop that nothing reads would hide from the rules who the readers of bytes are.
    for (const Value* operand : operands) {
      if (twins_.contains(operand) && operand->uses().empty() && !operand->producer()->erased()) {
        operand->producer()->erase();
      }
    }
  }

 private:
  bool is_padded(Size size) const {
    return broadcasts(size, [&](Size part) { return padded_.contains(part.expression()); });
  }

  /// Whether the node reads a twin, and its result is empty whenever an operand has a made-up
  /// entry, while its other sizes stay as they are.
  bool can_follow(const Node& node) const {
    const auto has_twin = [&](const Value* operand) { return twins_.contains(operand); };
    if (std::ranges::none_of(node.inputs(), has_twin) || !takes_any_twin(node)) return false;
    const Value& result = node.output();
    std::set<size_t> emptied;
    std::set<SizeKey> symbols;
    for (const Value* operand : node.inputs()) {
      for (const Size size : operand != nullptr ? shape_of(*operand) : std::span<const Size>()) {
        if (!is_padded(size)) continue;
        const std::vector<size_t> axes = axes_emptied_by(size, result);
        if (axes.empty()) return false;
        emptied.insert(axes.begin(), axes.end());
        symbols.merge(symbols_in(size));
      }
    }
    const auto is_read = [&](SizeKey symbol) { return symbols.contains(symbol); };
    for (size_t axis = 0; axis < result.type.rank(); ++axis) {
      const Size own = shape_of(result)[axis];
      if (emptied.contains(axis) && meets_other_size(node, axis)) return false;
      if (!emptied.contains(axis) &&
          (is_padded(own) || std::ranges::any_of(symbols_in(own), is_read)))
        return false;
    }
    return true;
  }

  /// Whether operands meet along an axis of the result, of which one would stay empty.
  bool meets_other_size(const Node& node, size_t axis) const {
    if (!node.has(trait::elementwise) && node.op() != Op::concat) return false;
    const size_t from_back = node.output().type.rank() - axis;
    return std::ranges::any_of(node.inputs(), [&](const Value* operand) {
      if (operand->type.rank() < from_back) return false;
      const Size size = shape_of(*operand)[operand->type.rank() - from_back];
      return size != 1 && !is_padded(size);
    });
  }

  Twin on_twins(Builder& builder, const Node& node) const {
    Values operands = node.inputs();
    std::vector<std::pair<Size, Value*>> presences;
    for (Value*& operand : operands) {
      if (operand == nullptr) continue;
      const auto known = twins_.find(operand);
      const Twin twin =
          known != twins_.end()
              ? known->second
              : Twin::of({builder, *operand}, [&](Size size) { return is_padded(size); });
      for (const auto [axis, flag] : twin.presence) {
        const Size size = shape_of(*operand)[axis];
        if (std::ranges::count(presences, size, &std::pair<Size, Value*>::first) == 0)
          presences.emplace_back(size, flag);
      }
      operand = twin.tensor;
    }
    Twin twin{has_constant_target(node)
                  ? &builder.reshape(*operands[0], *constant_target(node.output().type))
                  : &builder.emit(node.op(), operands, node.attributes())};
    for (const auto [size, flag] : presences) {
      const Formula presence(builder, *flag);
      const std::vector<size_t> axes = axes_emptied_by(size, node.output());
      for (const size_t axis : axes) {
        Value*& own = twin.presence[axis];
        own = own == nullptr ? flag : &(presence.with(*own) * presence).value();
      }
      // A product's sum of no terms is 0.
      if (axes.empty() && node.op() == Op::matmul) {
        twin.tensor = &where(presence.reshape({}) > 0, presence.with(*twin.tensor), 0).value();
      }
    }
    return twin;
  }

  /// The sizes that some kernel cannot take as 0, and that may be.
  std::set<SizeKey> padded_;
  /// The twins of the cropped results.
  std::map<const Value*, Twin> twins_;
};

}  // namespace

void guard_empty_tensors(const Module& module) {
  const Emptiness emptiness(module);
  const auto for_each_operator = [&](FunctionRef<void(Node&)> visit) {
    walk(module.body(), [&](Node& node) {
      if (node.outputs().size() == 1 && node.regions().empty() && is_ranked(node)) visit(node);
    });
  };
  Twinning twinning(module, emptiness);
  for_each_operator([&](Node& node) { twinning.visit(node); });
  for_each_operator([&](Node& node) {
    if (is_window(node)) guard_border(node, emptiness);
    if (node.op() == Op::resize) guard_resize(node, emptiness);
    if (node.op() == Op::reduce_max || node.op() == Op::reduce_min) guard_extreme(node);
  });
}

}  // namespace pith::litert
