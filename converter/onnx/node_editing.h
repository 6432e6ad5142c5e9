// Reads and changes the attributes of an ONNX node, for rewrites that come before import.
#pragma once

#include <onnx/onnx_pb.h>

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace pith {

/// Returns an empty attribute if the node has none of that name.
const onnx::AttributeProto& attribute_of(const onnx::NodeProto& node, std::string_view name);

/// Returns the strings of a list, a tensor or a single string.
std::vector<std::string> strings_in(const onnx::AttributeProto& attribute);

/// Removes the attribute from the node, and returns it.
std::optional<onnx::AttributeProto> take_attribute(onnx::NodeProto& node, std::string_view name);

/// Removes those of these attributes that hold strings, and returns the strings of the first.
std::vector<std::string> take_strings(onnx::NodeProto& node,
                                      std::initializer_list<std::string_view> names);

// Each replaces any attribute of that name.

void set_attribute(onnx::NodeProto& node, std::string_view name, int64_t number);
void set_attribute(onnx::NodeProto& node, std::string_view name, std::span<const int64_t> numbers);
void set_attribute(onnx::NodeProto& node, std::string_view name,
                   std::span<const std::string> texts);

/// Makes the model import this version of a domain, unless it imports a later one.
void import_at_least(onnx::ModelProto& model, std::string_view domain, int64_t version);

}  // namespace pith
