#include "converter/ports/integer_ports.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "optimizer/errors/error.h"
#include "optimizer/ir/builder.h"
#include "optimizer/ir/queries.h"

namespace pith {
namespace {

using enum ElementType;

std::string key(std::string_view parameter, std::string_view side, std::string_view port) {
  return fmt::format("pith.{}.{}.{}", parameter, side, port);
}

/// How a `quantize` or a `dequantize` stores float32 values.
struct Storage {
  /// Returns nothing unless it is as bytes, with one constant scale and zero point.
  static std::optional<Storage> of(const Node& node) {
    const bool quantizes = node.op() == Op::quantize;
    if ((!quantizes && node.op() != Op::dequantize) || !has_constant_operands(node, 1)) return {};
    const ElementType bytes = (quantizes ? node.output() : node.input(0)).element();
    const ElementType real = (quantizes ? node.input(0) : node.output()).element();
    const Constant& scale = *node.input(1).constant();
    const Value* zero = node.optional_input(2);
    if ((bytes != i8 && bytes != u8) || real != f32 || scale.count() != 1 ||
        (zero != nullptr && zero->constant()->count() != 1) || !(scale.real(0) > 0)) {
      return std::nullopt;
    }
    return Storage{
        bytes,
        {static_cast<float>(scale.real(0)), zero != nullptr ? zero->constant()->integer(0) : 0}};
  }

  bool operator==(const Storage&) const = default;

  /// Returns the same values in the other type of bytes, or in this one.
  Storage as(ElementType other) const {
    const int64_t shift = other == bytes ? 0 : other == u8 ? 128 : -128;
    return {other, {parameters.scale, parameters.zero_point + shift}};
  }

  Value& apply(Op op, Builder& builder, Value& x) const {
    const Values operands = {x, builder.scalar(f32, parameters.scale),
                             builder.scalar(bytes, static_cast<double>(parameters.zero_point))};
    return builder.emit(op, operands, {{"to", op == Op::quantize ? bytes : f32}});
  }

  Value& convert(Builder& builder, Value& x, ElementType to) const {
    if (to == bytes) return x;
    return as(to).apply(Op::quantize, builder, apply(Op::dequantize, builder, x));
  }

  ElementType bytes;
  PortScale parameters;
};

bool moves_bytes_too(const Node& node) {
  const Op op = node.op();
  return (node.has(trait::view) && op != Op::bitcast) || op == Op::transpose || op == Op::slice ||
         op == Op::gather;
}

Value& move_again(Builder& builder, const Node& move, Value& bytes) {
  Values operands = move.inputs();
  operands[0] = &bytes;
  return builder.emit(move.op(), operands, move.attributes());
}

std::string name_in_messages(const Node& node) {
  return std::string(node.origins.empty() ? name_of(node.op()) : node.origins.front());
}

/// Where a port's floats meet bytes, or why they do not.
struct Finding {
  std::optional<Storage> storage;
  std::string obstacle;
};

void follow_readers(const Value& floats, Finding& finding) {
  for (const auto [reader, operand] : floats.uses()) {
    if (reader->has(trait::shape_only)) continue;
    const std::optional<Storage> storage = Storage::of(*reader);
    if (operand == 0 && moves_bytes_too(*reader)) {
      follow_readers(reader->output(), finding);
    } else if (!storage || reader->op() != Op::quantize) {
      finding.obstacle = reader->op() == Op::yield
                             ? "is handed on as floats"
                             : fmt::format("is read as floats by {}", name_in_messages(*reader));
    } else if (finding.storage.value_or(*storage) != *storage) {
      finding.obstacle = "is quantized in two ways";
    } else {
      finding.storage = storage;
    }
  }
}

Finding examine_input(const Value& input) {
  Finding finding;
  follow_readers(input, finding);
  if (!finding.storage && finding.obstacle.empty()) finding.obstacle = "is never read";
  return finding;
}

Finding examine_output(const Value& output) {
  const Node* node = output.producer();
  while (node != nullptr && moves_bytes_too(*node)) node = node->input(0).producer();
  if (node == nullptr) return {{}, "is a float constant or input"};
  const std::optional<Storage> storage = Storage::of(*node);
  if (storage) return {storage};
  return {{}, fmt::format("is written as floats by {}", name_in_messages(*node))};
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
      read_bytes({result.uses().begin(), result.uses().end()}, move_again(builder, *reader, bytes));
    }
    reader->erase();
  }
}

void quantize_input(Module& module, size_t index, const Storage& inner, const Storage& outer) {
  Value& input = module.body().argument(index);
  const std::vector uses(input.uses().begin(), input.uses().end());
  input.type.element = outer.bytes;
  Builder builder(*module.body().first());
  if (std::optional<Constant>& fallback = module.inputs[index].default_value) {
    fallback = outer.parameters.quantized(*fallback, outer.bytes);
  }
  read_bytes(uses, outer.convert(builder, input, inner.bytes));
}

/// Returns the bytes that these floats are dequantized from, moved as those are.
Value& bytes_behind(Builder& builder, const Value& floats) {
  const Node& node = *floats.producer();
  if (node.op() == Op::dequantize) return node.input(0);
  return move_again(builder, node, bytes_behind(builder, node.input(0)));
}

void quantize_output(Module& module, size_t index, const Storage& inner, const Storage& outer) {
  Node& yield = *module.body().last();
  Value& floats = yield.input(index);
  Builder builder(yield);
  builder.origins = floats.producer()->origins;
  yield.set_input(index, &inner.convert(builder, bytes_behind(builder, floats), outer.bytes));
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
    const auto [scale, zero_point] = finding.storage->as(bytes).parameters;
    module.metadata.emplace_back(key("scale", side, name), fmt::to_string(scale));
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
    quantize_input(module, index, *finding.storage, finding.storage->as(bytes));
  }
  for (size_t index = 0; index < body.results().size(); ++index) {
    if (!is_float(*body.results()[index], index, &Module::State::output)) continue;
    const Finding finding = examine_output(*body.results()[index]);
    if (!settle("output", module.output_names[index], finding)) continue;
    quantize_output(module, index, *finding.storage, finding.storage->as(bytes));
  }
  if (obstacles.empty()) return;
  throw Error(ErrorKind::usage,
              "--ports needs every float port to be quantized with one scale, but {}. Calibrate "
              "the model with --weights int8 --activations int8 --samples PATH, cut it where it "
              "is quantized, or leave out --ports",
              fmt::join(obstacles, "; "));
}

std::optional<PortScale> noted_scale(const std::map<std::string, std::string>& metadata,
                                     std::string_view side, std::string_view port) {
  const auto scale = metadata.find(key("scale", side, port));
  const auto zero = metadata.find(key("zero_point", side, port));
  if (scale == metadata.end() || zero == metadata.end()) return std::nullopt;
  return PortScale{std::strtof(scale->second.c_str(), nullptr),
                   std::strtoll(zero->second.c_str(), nullptr, 10)};
}

}  // namespace pith
