#include "converter/onnx/alteration.h"

#include <fmt/format.h>
#include <onnx/shape_inference/implementation.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>

#include "converter/onnx/expansion.h"
#include "converter/onnx/importer_table.h"
#include "converter/onnx/node_editing.h"
#include "converter/onnx/topology.h"

namespace pith {
namespace {

/// It is a prime, so that no two rows of a tensor start at the same draw.
constexpr int64_t period = 4093;

/// Repeats `table` over `shape`, with operators that have been the same since opset 9.
constexpr std::string_view draw = R"(
    yes = Constant <value = bool {1}> ()
    line = Constant <value = int64[1] {-1}> ()
    all = Expand (yes, shape)
    flat = Reshape (all, line)
    places = NonZero (flat)
    period = Size (table)
    rounds = Div (places, period)
    passed = Mul (rounds, period)
    indices = Sub (places, passed)
    drawn = Gather (table, indices)
    draws = Reshape (drawn, shape) )";

constexpr std::string_view bernoulli = R"(
    chances = Cast <to = 1> (in0)
    result = Less (draws, chances) )";

constexpr std::string_view multinomial_shape = R"(
    first = Constant <value = int64[1] {0}> ()
    sizes = Shape (in0)
    rows = Gather (sizes, first)
    shape = Concat <axis = 0> (rows, samples) )";

constexpr std::string_view multinomial = R"(
    logits = Cast <to = 1> (in0)
    chances = Softmax <axis = 1> (logits)
    axis = Constant <value = int64 {1}> ()
    totals = CumSum (chances, axis)
    across = Constant <value = int64[3] {0, 1, -1}> ()
    down = Constant <value = int64[3] {0, -1, 1}> ()
    totals_across = Reshape (totals, across)
    draws_down = Reshape (draws, down)
    is_passed = Less (draws_down, totals_across)
    passes = Cast <to = 1> (is_passed)
    result = ArgMax <axis = 2, keepdims = 0> (passes) )";

/// Outside training the ratio counts as 0.
constexpr std::string_view dropout = R"(
    trains = Cast <to = 1> (in2)
    dropped_share = Mul (ratio, trains)
    is_dropped = Less (draws, dropped_share)
    out1 = Not (is_dropped)
    one = Constant <value = float {1}> ()
    kept_share = Sub (one, dropped_share)
    kept = Cast <to = 1> (out1)
    factors = Div (kept, kept_share) )";

using ElementTypes = std::map<std::string, int64_t>;

void collect_types(const onnx::GraphProto& graph, ElementTypes& types) {
  for (const auto* values : {&graph.input(), &graph.value_info(), &graph.output()}) {
    for (const onnx::ValueInfoProto& value : *values)
      types[value.name()] = value.type().tensor_type().elem_type();
  }
  for (const onnx::NodeProto& node : graph.node()) {
    for (const auto& [attribute, inner] : subgraphs_of(node)) collect_types(*inner, types);
  }
}

/// Before opset 15 a graph cannot cast to the type of another value, so that must be known.
ElementTypes inferred_types(onnx::ModelProto model) {
  try {
    onnx::shape_inference::InferShapes(model);
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch)
    // What it has found so far still serves.
  }
  ElementTypes types;
  collect_types(model.graph(), types);
  return types;
}

class Alterer {
 public:
  Alterer(const Alteration& alteration, int64_t opset, const ElementTypes& types)
      : opset(opset), alteration_(alteration), types_(types) {}

  void alter(Nodes& nodes) {
    for (onnx::NodeProto& node : std::exchange(nodes, {})) {
      for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
        if (attribute.has_g()) alter(*attribute.mutable_g()->mutable_node());
      }
      Expansion expansion(node, fmt::format("pith.altered.{}.", count_++), nodes);
      if (alteration_.fixes_draws && is_random(node)) {
        fix_draws(node, expansion);
        continue;
      }
      if (alteration_.forced.contains(node_key(label_of(node)))) force(node, expansion);
      *nodes.Add() = std::move(node);
    }
  }

  /// The version of the default domain that the altered model needs.
  int64_t opset;

 private:
  static bool is_random(const onnx::NodeProto& node) {
    const std::string name = operator_name(node);
    const bool may_train = name == "Dropout" && node.input_size() > 2 && !node.input(2).empty();
    return (name.starts_with("Random") || name == "Bernoulli" || name == "Multinomial" ||
            may_train) &&
           std::ranges::none_of(node.attribute(), &onnx::AttributeProto::has_ref_attr_name);
  }

  void force(onnx::NodeProto& node, Expansion& expansion) {
    if (node.op_type() == "If") {
      expansion.add("opposite = Not (in0)");
      node.set_input(0, expansion.name_for("opposite"));
    } else if (node.op_type() == "Loop") {
      opset = std::max<int64_t>(opset, 9);
      expansion.add("once = Constant <value = int64 {1}> ()  yes = Constant <value = bool {1}> ()");
      while (node.input_size() < 2) node.add_input();
      node.set_input(0, expansion.name_for("once"));
      node.set_input(1, expansion.name_for("yes"));
    }
  }

  void fix_draws(const onnx::NodeProto& node, Expansion& expansion) {
    const std::string& type = node.op_type();
    const bool is_normal = type.starts_with("RandomNormal");
    opset = std::max<int64_t>(opset, type == "Multinomial" ? 11 : 9);
    add_shape(node, expansion);
    expansion.add("table", fixed_draws(is_normal ? Distribution::normal : Distribution::uniform,
                                       node_key(label_of(node))));
    expansion.add(draw);
    if (type == "Dropout") {
      node.input(1).empty() ? expansion.add("ratio", 0.5)
                            : expansion.add("ratio = Cast <to = 1> (in1)");
      expansion.add(dropout);
      return expansion.add(cast("factors", "like", node) + " out0 = Mul (in0, like)");
    }
    if (type == "Bernoulli") {
      expansion.add(bernoulli);
    } else if (type == "Multinomial") {
      expansion.add(multinomial);
    } else {
      const auto real = [&](std::string_view name, float otherwise) {
        return attribute_of(node, name).has_name() ? attribute_of(node, name).f() : otherwise;
      };
      const float offset = real(is_normal ? "mean" : "low", 0);
      expansion.add("offset", offset);
      expansion.add("scale", is_normal ? real("scale", 1) : real("high", 1) - offset);
      expansion.add("scaled = Mul (draws, scale)  result = Add (scaled, offset)");
    }
    expansion.add(cast("result", "out0", node));
  }

  static void add_shape(const onnx::NodeProto& node, Expansion& expansion) {
    if (node.op_type() == "Multinomial") {
      const int64_t samples = std::max<int64_t>(attribute_of(node, "sample_size").i(), 1);
      expansion.add("samples", Constant::of<int64_t>({1}, {samples}));
      return expansion.add(multinomial_shape);
    }
    if (node.input_size() > 0) return expansion.add("shape = Shape (in0)");
    const auto& sizes = attribute_of(node, "shape").ints();
    expansion.add("shape", Constant::of<int64_t>({sizes.size()}, {sizes.begin(), sizes.end()}));
  }

  /// Returns a node that gives a value the type of `node`'s result.
  std::string cast(std::string_view from, std::string_view to, const onnx::NodeProto& node) const {
    int64_t element = attribute_of(node, "dtype").i();
    if (element == 0 && node.op_type() == "Multinomial") element = onnx::TensorProto::INT32;
    if (element == 0 && node.input_size() > 0 && opset >= 15) {
      return fmt::format("{} = CastLike ({}, in0)", to, from);
    }
    if (element == 0 && node.input_size() > 0 && types_.contains(node.input(0)))
      element = types_.at(node.input(0));
    return fmt::format("{} = Cast <to = {}> ({})", to, std::max<int64_t>(element, 1), from);
  }

  const Alteration& alteration_;
  const ElementTypes& types_;
  size_t count_ = 0;
};

}  // namespace

std::string_view node_key(std::string_view origin) {
  constexpr std::string_view step = " > ";
  constexpr size_t longest = 48;
  if (const size_t last = origin.rfind(step); last != std::string_view::npos) {
    origin.remove_prefix(last + step.size());
  }
  return origin.substr(origin.size() - std::min(origin.size(), longest));
}

Constant fixed_draws(Distribution distribution, std::string_view key) {
  std::seed_seq seed(key.begin(), key.end());
  std::mt19937 random(seed);
  const auto uniform = [&] { return static_cast<float>(random() >> 8) * 0x1p-24F; };
  std::vector<float> draws(period);
  for (float& each : draws) {
    each = uniform();
    if (distribution == Distribution::uniform) continue;
    // This is the method of Box and Muller.
    each = std::sqrt(-2 * std::log(1 - each)) * std::cos(2 * std::numbers::pi_v<float> * uniform());
  }
  return Constant::of({period}, draws);
}

void alter(onnx::ModelProto& model, const Alteration& alteration) {
  const ElementTypes types = alteration.fixes_draws ? inferred_types(model) : ElementTypes();
  const auto alter_nodes = [&](Nodes& nodes, auto& imports) {
    const auto standard = std::ranges::find_if(
        imports, [](const auto& each) { return canonical_domain(each.domain()) == domain::onnx; });
    if (standard == imports.end()) return;
    Alterer alterer(alteration, standard->version(), types);
    alterer.alter(nodes);
    standard->set_version(alterer.opset);
  };
  alter_nodes(*model.mutable_graph()->mutable_node(), *model.mutable_opset_import());
  for (onnx::FunctionProto& function : *model.mutable_functions()) {
    alter_nodes(*function.mutable_node(), *function.mutable_opset_import());
  }
}

}  // namespace pith
