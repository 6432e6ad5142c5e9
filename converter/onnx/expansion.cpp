#include "converter/onnx/expansion.h"

#include <fmt/format.h>
#include <onnx/defs/parser.h>

#include "converter/onnx/port_value.h"

namespace pith {

void Expansion::add(std::string_view text) {
  Nodes parsed;
  if (!onnx::OnnxParser::Parse(parsed, fmt::format("{{ {} }}", text).c_str()).IsOK()) {
    throw std::logic_error("an expansion does not parse");
  }
  for (onnx::NodeProto& node : parsed) {
    for (std::string& name : *node.mutable_input()) name = name_for(name);
    for (std::string& name : *node.mutable_output()) name = name_for(name);
    *nodes_.Add() = std::move(node);
  }
}

void Expansion::add(std::string_view name, const Constant& values) {
  add(fmt::format("{} = Constant <value = float {{0}}> ()", name));
  onnx::TensorProto& tensor = *nodes_.rbegin()->mutable_attribute(0)->mutable_t();
  std::ignore = tensor.ParseFromString(serialize(PortValue{.tensors = {values}}));
}

std::string Expansion::name_for(const std::string& local) const {
  for (int i = 0; i < node_.input_size(); ++i) {
    if (local == fmt::format("in{}", i)) return node_.input(i);
  }
  for (int i = 0; i < node_.output_size(); ++i) {
    if (local == fmt::format("out{}", i) && !node_.output(i).empty()) return node_.output(i);
  }
  return prefix_ + local;
}

}  // namespace pith
