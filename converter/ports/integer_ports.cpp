#include "converter/ports/integer_ports.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>

#include "optimizer/errors/error.h"
#include "optimizer/ir/byte_runs.h"
#include "optimizer/ir/queries.h"

namespace pith {
namespace {

std::string key(std::string_view parameter, std::string_view side, std::string_view port) {
  return fmt::format("pith.{}.{}.{}", parameter, side, port);
}

/// Returns the same values in the other type of bytes, or in this one.
Value& convert(Builder& builder, Value& bytes, Grid grid, ElementType to) {
  if (bytes.element() == to) return bytes;
  return emit_quantize(builder, emit_dequantize(builder, bytes, grid), grid, to);
}

std::string name_in_messages(const Node& node) {
  return std::string(node.origins.empty() ? name_of(node.op()) : node.origins.front());
}

/// Where a port's floats meet bytes, or why they do not.
struct Finding {
  std::optional<Grid> grid = {};
  /// The type of the bytes that read an input.
  ElementType bytes = ElementType::none;
  std::string obstacle = {};
};

void follow_readers(const Value& floats, Finding& finding) {
  for (const auto [reader, operand] : floats.uses()) {
    if (reader->has(trait::shape_only)) continue;
    const std::optional<Grid> grid = grid_of(*reader);
    if (operand == 0 && rearranges(*reader)) {
      follow_readers(reader->output(), finding);
    } else if (!grid || reader->op() != Op::quantize) {
      finding.obstacle = reader->op() == Op::yield
                             ? "is handed on as floats"
                             : fmt::format("is read as floats by {}", name_in_messages(*reader));
    } else if (finding.grid &&
               (finding.grid != grid || finding.bytes != reader->output().element())) {
      finding.obstacle = "is quantized in two ways";
    } else {
      finding.grid = grid;
      finding.bytes = reader->output().element();
    }
  }
}

Finding examine_input(const Value& input) {
  Finding finding;
  follow_readers(input, finding);
  if (!finding.grid && finding.obstacle.empty()) finding.obstacle = "is never read";
  return finding;
}

Finding examine_output(const Value& output) {
  const Node* node = output.producer();
  while (node != nullptr && rearranges(*node)) node = node->input(0).producer();
  if (node == nullptr) return {.obstacle = "is a float constant or input"};
  const std::optional<Grid> grid = grid_of(*node);
  if (grid) return {grid};
  return {.obstacle = fmt::format("is written as floats by {}", name_in_messages(*node))};
}

/// Has these readers of some floats do with their bytes, up to and without each `quantize`.
void read_bytes(const std::vector<Use>& uses, Value& bytes) {
  for (const auto [reader, operand] : uses) {
    if (reader->has(trait::shape_only)) {
      reader->set_input(operand, &bytes);
      continue;
    }
    Value& result = reader->output();
    if (reader->op() == Op::quantize) {
      result.replace_uses_with(bytes);
    } else {
      Builder builder(*reader);
      read_bytes({result.uses().begin(), result.uses().end()}, emit_on(builder, *reader, bytes));
    }
    reader->erase();
  }
}

void quantize_input(Module& module, size_t index, const Finding& inner, ElementType bytes) {
  Value& input = module.body().argument(index);
  const std::vector uses(input.uses().begin(), input.uses().end());
  input.type.element = bytes;
  Builder builder(*module.body().first());
  if (std::optional<Constant>& fallback = module.inputs[index].default_value) {
    fallback = inner.grid->quantized(*fallback, bytes);
  }
  read_bytes(uses, convert(builder, input, *inner.grid, inner.bytes));
}

/// Returns the bytes that these floats are dequantized from, moved as those are.
Value& bytes_behind(Builder& builder, const Value& floats) {
  const Node& node = *floats.producer();
  if (node.op() == Op::dequantize) return node.input(0);
  return emit_on(builder, node, bytes_behind(builder, node.input(0)));
}

void quantize_output(Module& module, size_t index, Grid grid, ElementType bytes) {
  Node& yield = *module.body().last();
  Value& floats = yield.input(index);
  Builder builder(yield);
  builder.origins = floats.producer()->origins;
  yield.set_input(index, &convert(builder, bytes_behind(builder, floats), grid, bytes));
  for (Node* node = floats.producer(); node != nullptr && is_dead(*node);) {
    Node* earlier = node->op() != Op::dequantize ? node->input(0).producer() : nullptr;
    std::exchange(node, earlier)->erase();
  }
}

}  // namespace

void quantize_ports(Module& module, ElementType bytes) {
  std::vector<std::string> obstacles;
  const auto settle = [&](std::string_view side, const std::string& name, const Finding& finding) {
    if (!finding.obstacle.empty()) {
      obstacles.push_back(fmt::format("the {} '{}' {}", side, name, finding.obstacle));
      return false;
    }
    const int zero_point = finding.grid->zero_point_in(bytes);
    module.metadata.emplace_back(key("scale", side, name), fmt::to_string(finding.grid->scale));
    module.metadata.emplace_back(key("zero_point", side, name), fmt::to_string(zero_point));
    return true;
  };
  const auto is_float = [&](const Value& value, size_t index, size_t Module::State::* side) {
    return is_real(value.element()) && std::ranges::count(module.states, index, side) == 0;
  };

  const Region& body = module.body();
  for (size_t index = 0; index < module.inputs.size(); ++index) {
    if (!is_float(body.argument(index), index, &Module::State::input)) continue;
    const Finding finding = examine_input(body.argument(index));
    if (!settle("input", module.inputs[index].name, finding)) continue;
    quantize_input(module, index, finding, bytes);
  }
  for (size_t index = 0; index < body.results().size(); ++index) {
    if (!is_float(*body.results()[index], index, &Module::State::output)) continue;
    const Finding finding = examine_output(*body.results()[index]);
    if (!settle("output", module.output_names[index], finding)) continue;
    quantize_output(module, index, *finding.grid, bytes);
  }
  if (obstacles.empty()) return;
  throw Error(ErrorKind::usage,
              "--ports needs every float port to be quantized with one scale, but {}. Calibrate "
              "the model with --weights int8 --activations int8 --samples PATH and keep no layer "
              "at a port out of 8 bits, as --activations auto may have to; or cut it where it is "
              "quantized; or leave out --ports",
              fmt::join(obstacles, "; "));
}

std::optional<Grid> noted_grid(const std::map<std::string, std::string>& metadata,
                               std::string_view side, std::string_view port, ElementType bytes) {
  const auto scale = metadata.find(key("scale", side, port));
  const auto zero = metadata.find(key("zero_point", side, port));
  if (!is_byte(bytes) || scale == metadata.end() || zero == metadata.end()) return std::nullopt;
  const int64_t zero_point = std::strtoll(zero->second.c_str(), nullptr, 10);
  if (zero_point < INT8_MIN || zero_point > UINT8_MAX) return std::nullopt;
  return Grid::of(bytes, std::strtof(scale->second.c_str(), nullptr), zero_point);
}

}  // namespace pith
