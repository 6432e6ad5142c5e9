#include "converter/onnx/port_value.h"

#include <onnx/onnx-data.pb.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <climits>

#include "converter/onnx/declared_type.h"
#include "converter/onnx/tensor_reader.h"
#include "optimizer/errors/error.h"

namespace pith {
namespace {

bool parse(const TensorReader& reader, google::protobuf::MessageLite& message) {
  const auto bytes = reader.source();
  return bytes.size() <= INT_MAX &&
         message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
}

template <class Message>
Message parsed(const TensorReader& reader) {
  Message message;
  if (!parse(reader, message)) {
    throw Error(ErrorKind::invalid, "this is not an {}", std::string_view(message.GetTypeName()));
  }
  return message;
}

std::vector<Constant> items_of(const onnx::SequenceProto& sequence, TensorReader& reader) {
  if (sequence.elem_type() > onnx::SequenceProto::TENSOR) {
    throw Error(ErrorKind::unsupported, "the sequence's items are not tensors");
  }
  std::vector<Constant> items;
  for (const onnx::TensorProto& item : sequence.tensor_values()) items.push_back(reader.read(item));
  return items;
}

Labels::Map entries_of(const onnx::MapProto& map, TensorReader& reader) {
  std::vector<std::string> keys(map.string_keys().begin(), map.string_keys().end());
  for (const int64_t key : map.keys()) keys.push_back(std::to_string(key));
  std::vector<double> values;
  for (const Constant& item : items_of(map.values(), reader)) {
    std::ranges::copy(item.reals(), std::back_inserter(values));
  }
  if (keys.size() != values.size()) {
    throw Error(ErrorKind::invalid, "a map has {} keys and {} values", keys.size(), values.size());
  }
  Labels::Map entries;
  for (size_t i = 0; i < keys.size(); ++i) entries[keys[i]] = static_cast<float>(values[i]);
  return entries;
}

PortValue read_tensor(TensorReader& reader, const Labels* labels) {
  if (onnx::SequenceProto sequence; labels != nullptr && labels->kind != Labels::Kind::strings &&
                                    parse(reader, sequence) &&
                                    sequence.elem_type() == onnx::SequenceProto::MAP) {
    std::vector<Labels::Map> maps;
    for (const onnx::MapProto& map : sequence.map_values()) maps.push_back(entries_of(map, reader));
    return {.name = sequence.name(), .tensors = {labels->matrix_of(maps)}};
  }
  const auto tensor = parsed<onnx::TensorProto>(reader);
  if (labels == nullptr || tensor.data_type() != onnx::TensorProto::STRING) {
    return {.name = tensor.name(), .tensors = {reader.read(tensor)}};
  }
  check_rank(tensor.dims_size());
  const std::vector<std::string> strings(tensor.string_data().begin(), tensor.string_data().end());
  const Shape shape{std::span<const int64_t>(tensor.dims())};
  return {.name = tensor.name(), .tensors = {labels->indices_of(strings, shape)}};
}

PortValue read(TensorReader& reader, Container container, const Labels* labels) {
  if (container == Container::tensor) return read_tensor(reader, labels);
  if (container == Container::sequence) {
    const auto sequence = parsed<onnx::SequenceProto>(reader);
    return {sequence.name(), container, items_of(sequence, reader)};
  }
  const auto optional = parsed<onnx::OptionalProto>(reader);
  if (container == Container::optional && optional.has_tensor_value()) {
    return {optional.name(), container, {reader.read(optional.tensor_value())}};
  }
  if (container == Container::optional_sequence && optional.has_sequence_value()) {
    return {optional.name(), container, items_of(optional.sequence_value(), reader)};
  }
  if (optional.has_tensor_value() || optional.has_sequence_value()) {
    throw Error(ErrorKind::invalid, "the optional should hold a {}",
                container == Container::optional ? "tensor" : "sequence");
  }
  return {.name = optional.name(), .container = container, .present = false};
}

void write(const Constant& constant, onnx::TensorProto& tensor) {
  tensor.set_data_type(static_cast<int>(constant.element()));
  tensor.mutable_dims()->Add(constant.shape().begin(), constant.shape().end());
  std::string& bytes = *tensor.mutable_raw_data();
  bytes.resize(constant.bytes());
  constant.read(0, constant.count(), bytes.data());

  const size_t bits = info(constant.element()).bits;
  if (bits >= 8) return;
  std::string packed((bytes.size() * bits + 7) / 8, '\0');
  for (size_t i = 0; i < bytes.size(); ++i) {
    char& byte = packed[i * bits / 8];
    byte = static_cast<char>(byte | (bytes[i] & ((1 << bits) - 1)) << (i * bits % 8));
  }
  bytes = std::move(packed);
}

void write(const std::vector<Constant>& items, onnx::SequenceProto& sequence) {
  sequence.set_elem_type(onnx::SequenceProto::TENSOR);
  for (const Constant& item : items) write(item, *sequence.add_tensor_values());
}

}  // namespace

PortValue read_port_value(const std::filesystem::path& path, Container container,
                          const Labels* labels) {
  TensorReader reader(path);
  try {
    return read(reader, container, labels);
  } catch (const Error& error) {
    throw Error(error.kind(), "{}: {}", path.string(), error.what());
  }
}

std::string read_tensor_name(const std::filesystem::path& path) {
  const TensorReader reader(path);
  // Only a tensor has its name in field 8. The two containers have theirs in field 1.
  if (onnx::TensorProto tensor;
      parse(reader, tensor) && (tensor.has_name() || tensor.has_raw_data())) {
    return tensor.name();
  }
  onnx::SequenceProto container;
  return parse(reader, container) ? container.name() : "";
}

std::string serialize(const PortValue& value) {
  if (value.container == Container::tensor) {
    onnx::TensorProto tensor;
    tensor.set_name(value.name);
    write(value.tensors.at(0), tensor);
    return tensor.SerializeAsString();
  }
  if (value.container == Container::sequence) {
    onnx::SequenceProto sequence;
    sequence.set_name(value.name);
    write(value.tensors, sequence);
    return sequence.SerializeAsString();
  }
  onnx::OptionalProto optional;
  optional.set_name(value.name);
  if (value.container == Container::optional) {
    optional.set_elem_type(onnx::OptionalProto::TENSOR);
    if (value.present) write(value.tensors.at(0), *optional.mutable_tensor_value());
  } else {
    optional.set_elem_type(onnx::OptionalProto::SEQUENCE);
    if (value.present) write(value.tensors, *optional.mutable_sequence_value());
  }
  return optional.SerializeAsString();
}

}  // namespace pith
