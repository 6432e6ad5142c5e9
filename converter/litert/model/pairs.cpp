#include "converter/litert/model/pairs.h"

#include <algorithm>
#include <set>

namespace pith::litert {
namespace {

/// Whether the reader takes the bytes as integers, and minds no scale that they carry.
bool ignores_scale(const Node& reader) {
  return reader.op() == Op::yield || reader.op() == Op::identity || reader.op() == Op::cast ||
         reader.has(trait::shape_only);
}

}  // namespace

bool is_computed_from_bytes(const Value& floats) {
  const Value* value = &floats;
  while (!is_byte(value->element())) {
    if (value->producer() == nullptr) return false;
    const auto operands = value->producer()->inputs();
    const auto variable = std::ranges::find_if(
        operands, [](const Value* x) { return x != nullptr && x->constant() == nullptr; });
    if (variable == operands.end()) return false;
    value = *variable;
  }
  return true;
}

std::optional<Grid> carried_grid(const Value& bytes) {
  if (!is_byte(bytes.element())) return std::nullopt;
  const Node* source = bytes.producer();
  if (source != nullptr && source->op() == Op::identity) return carried_grid(source->input(0));
  std::optional<Grid> grid = source != nullptr ? grid_of(*source) : std::nullopt;
  const bool is_input = source == nullptr && bytes.region() && !bytes.region()->owner();
  if (!grid && !is_input) return std::nullopt;

  bool is_undone = false;
  for (const auto [reader, operand] : bytes.uses()) {
    if (reader->parent() != bytes.region()) return std::nullopt;
    if (ignores_scale(*reader)) continue;
    const std::optional<Grid> read = operand == 0 ? grid_of(*reader) : std::nullopt;
    if (!read || grid.value_or(*read) != *read) return std::nullopt;
    grid = read;
    is_undone = true;
  }
  // QUANTIZE rounds ties away from zero, so it serves only as a part of an integer graph.
  const bool serves = is_undone || (source != nullptr && is_computed_from_bytes(source->input(0)));
  return serves ? grid : std::nullopt;
}

bool is_clamp(const Node& node) {
  if (node.op() != Op::activation) return false;
  const auto function = node.attributes().choice<Activation>("activation");
  return function == Activation::relu || function == Activation::clamp;
}

std::optional<Grid> source_grid(const Value& floats) {
  const Node* node = floats.producer();
  while (node != nullptr && rearranges(*node)) node = node->input(0).producer();
  return node != nullptr && node->op() == Op::dequantize ? grid_of(*node) : std::nullopt;
}

std::optional<Grid> target_grid(const Value& floats, FunctionRef<bool(const Node&)> passes) {
  std::optional<Grid> grid;
  std::set<const Node*> seen;
  for (std::vector<const Value*> pending = {&floats}; !pending.empty();) {
    const Value* value = pending.back();
    pending.pop_back();
    for (const auto [reader, operand] : value->uses()) {
      if (reader->has(trait::shape_only) || !seen.insert(reader).second) continue;
      if (passes(*reader)) {
        pending.push_back(&reader->output());
        continue;
      }
      const std::optional<Grid> rounded = operand == 0 ? grid_of(*reader) : std::nullopt;
      if (!rounded || grid.value_or(*rounded) != *rounded) return std::nullopt;
      grid = rounded;
    }
  }
  return grid;
}

std::optional<Grid> target_grid(const Value& floats) {
  return target_grid(floats, [](const Node& node) { return rearranges(node) || is_clamp(node); });
}

bool is_between_grids(const Node& node) {
  return source_grid(node.input(0)) && target_grid(node.output());
}

}  // namespace pith::litert
