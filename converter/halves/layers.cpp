#include "converter/halves/layers.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "converter/ports/names.h"
#include "converter/weights/uses.h"
#include "optimizer/errors/error.h"

namespace pith {
namespace {

/// Takes "stem" out of `Conv "stem"`.
std::string name_in(std::string_view origin) {
  std::string_view text = innermost(origin);
  if (const size_t quote = text.find('"'); quote != std::string_view::npos) {
    text = text.substr(quote + 1, text.size() - quote - 2);
  }
  return as_word(text);
}

/// Of the nodes that one source node became, the product gets its plain name.
int naming_turn(const Node& node) {
  return !has_half_form(node) ? 2 : node.has(trait::epilogue) ? 0 : 1;
}

void give_names(std::span<Layer> layers) {
  std::set<std::string> taken;
  std::map<std::string, int> copies;
  for (const int turn : {0, 1, 2}) {
    for (Layer& layer : layers) {
      const Node& node = *layer.node;
      if (naming_turn(node) != turn) continue;
      std::string stem = node.origins.empty() ? "" : name_in(node.origins.front());
      if (stem.empty()) stem = name_of(node.op());
      layer.name = stem;
      while (!taken.insert(layer.name).second) {
        layer.name = fmt::format("{}~{}", stem, ++copies[stem] + 1);
      }
    }
  }
}

}  // namespace

bool is_float32(const Value* value) {
  return value != nullptr && value->type.is_tensor() && value->element() == ElementType::f32;
}

bool has_half_form(const Node& node) {
  if (node.outputs().size() != 1 || !is_float32(&node.output())) return false;
  switch (node.op()) {
    case Op::dense:
    case Op::conv:
    case Op::conv_transpose: return wants_panels(node, 1);
    case Op::resize:
      return node.attributes().choice<Interpolation>("interpolation") == Interpolation::nearest;
    // A divisor that rounds to zero would give infinities, and raise no overflow.
    case Op::div: return node.input(1).constant() != nullptr;
    // A table in panels gives float32 rows, however it is stored.
    case Op::gather: return !accepts_panels(node, 0);
    case Op::bitcast: return false;
    case Op::abs:
    case Op::neg:
    case Op::activation:
    case Op::add:
    case Op::sub:
    case Op::mul:
    case Op::min:
    case Op::max:
    case Op::prelu:
    case Op::max_pool:
    case Op::average_pool:
    case Op::reduce_mean:
    case Op::reduce_max:
    case Op::layer_norm:
    case Op::rms_norm:
    case Op::attention: return true;
    default: return node.has(trait::moves) && !node.has(trait::dynamic);
  }
}

std::vector<size_t> half_operands(const Node& node) {
  const auto is_data = [&](size_t operand) {
    if (node.has(trait::epilogue)) return operand != 1;
    if (node.op() == Op::attention) return operand < 3;
    return operand == 0 || node.has(trait::elementwise) || node.has(trait::moves);
  };
  std::vector<size_t> operands;
  for (size_t operand = 0; operand < node.inputs().size(); ++operand) {
    if (is_float32(node.inputs()[operand]) && is_data(operand)) operands.push_back(operand);
  }
  return operands;
}

std::vector<Layer> find_layers(const Module& module) {
  std::vector<Layer> layers;
  walk(module.body(), [&](Node& node) {
    if (has_half_form(node)) layers.push_back({.node = &node});
  });
  give_names(layers);
  return layers;
}

std::vector<Layer> name_nodes(const Module& module) {
  std::vector<Layer> nodes;
  walk(module.body(), [&](Node& node) {
    if (!node.regions().empty() || std::ranges::any_of(node.outputs(), is_float32)) {
      nodes.push_back({.node = &node});
    }
  });
  give_names(nodes);
  return nodes;
}

std::string as_word(std::string_view text) {
  std::string word(text);
  std::ranges::replace_if(word, [](unsigned char c) { return c <= ' ' || c == '#'; }, '_');
  return word;
}

std::vector<Layer*> layers_named(std::span<Layer> layers, std::string_view pattern) {
  if (const auto own = std::ranges::find(layers, pattern, &Layer::name); own != layers.end()) {
    return {&*own};
  }
  const auto fits = [&](std::string_view origin) { return matches(pattern, name_in(origin)); };
  std::vector<Layer*> found;
  for (Layer& layer : layers) {
    if (matches(pattern, layer.name) || std::ranges::any_of(layer.node->origins, fits)) {
      found.push_back(&layer);
    }
  }
  if (!found.empty()) return found;
  throw Error(ErrorKind::usage,
              "no node that could run in half floats is named '{}'; `pith inspect MODEL.onnx "
              "--activations f16` lists them",
              pattern);
}

std::vector<Layer*> layers_named(std::span<Layer> layers, const std::set<std::string>& patterns) {
  std::set<std::string> left = patterns;
  std::vector<Layer*> found;
  for (Layer& layer : layers) {
    if (left.erase(layer.name) > 0) found.push_back(&layer);
  }
  for (const std::string& pattern : left) {
    std::ranges::copy(layers_named(layers, pattern), back_inserter(found));
  }
  return found;
}

std::string_view innermost(std::string_view origin) {
  constexpr std::string_view step = " > ";
  const size_t last = origin.rfind(step);
  return last == std::string_view::npos ? origin : origin.substr(last + step.size());
}

Node& replace_node(Node& old, Op op, Attributes attributes) {
  Node& node = old.module().make_node(op, old.inputs(), std::move(attributes));
  node.origins = old.origins;
  node.move_to(*old.parent(), &old);
  node.add_output(old.output().type).name = old.output().name;
  old.output().replace_uses_with(node.output());
  old.erase();
  return node;
}

}  // namespace pith
