#include "converter/onnx/declared_type.h"

#include <onnx/onnx_pb.h>

#include <algorithm>

#include "optimizer/errors/error.h"

namespace pith {
namespace {

using Dimension = onnx::TensorShapeProto::Dimension;

/// Returns an empty name for a number that ONNX does not define.
std::string_view refused_element_name(int64_t number) {
  switch (number) {
    case onnx::TensorProto::STRING: return "string";
    case onnx::TensorProto::COMPLEX64: return "complex64";
    case onnx::TensorProto::COMPLEX128: return "complex128";
    case 27: return "float6e2m3";
    case 28: return "float6e3m2";
    default: return {};
  }
}

/// Returns no name for the many ways of saying "unknown", which do not make two sizes equal.
std::string_view name_of(const Dimension& dimension) {
  constexpr std::string_view placeholders[] = {
      "?", "*", "-1", "0", "None", "none", "null", "unk", "unknown", "Unknown", "dynamic"};
  const std::string_view name = dimension.dim_param();
  return std::ranges::count(placeholders, name) == 0 ? name : std::string_view();
}

Type tensor_type(const onnx::TypeProto::Tensor& tensor, SizeAlgebra& sizes) {
  Type type = {.element = declared_element(tensor.elem_type())};
  if (!tensor.has_shape()) return type;
  check_rank(tensor.shape().dim_size());
  type.shape.emplace();
  Shape smallest;
  for (const Dimension& dimension : tensor.shape().dim()) {
    const int64_t size = dimension.dim_value();
    type.shape->push_back(size > 0 ? Size(size) : sizes.dimension(name_of(dimension)));
    smallest.push_back(std::max<int64_t>(size, 1));
  }
  if (!is_within_limits(type.element, smallest)) {
    throw Error(ErrorKind::invalid, "the type {} overflows the limit of 2^40 bytes for a tensor",
                to_string(type));
  }
  return type;
}

std::string describe(const onnx::TypeProto::Tensor& tensor) {
  const auto element = element_type_numbered(tensor.elem_type());
  std::string text(element ? pith::name_of(*element) : refused_element_name(tensor.elem_type()));
  if (text.empty()) text = "?";
  if (!tensor.has_shape()) return text + "[*]";
  text += '[';
  for (const Dimension& dimension : tensor.shape().dim()) {
    if (text.back() != '[') text += ',';
    if (dimension.has_dim_value() && dimension.dim_value() >= 0) {
      text += std::to_string(dimension.dim_value());
    } else {
      text += name_of(dimension).empty() ? "?" : name_of(dimension);
    }
  }
  return text + ']';
}

}  // namespace

ElementType declared_element(int64_t number) {
  if (const auto element = element_type_numbered(number)) return *element;
  if (number == onnx::TensorProto::STRING) {
    throw Error(ErrorKind::unsupported,
                "string tensors are not supported. Keep text processing outside the model");
  }
  if (const std::string_view name = refused_element_name(number); !name.empty()) {
    throw Error(ErrorKind::unsupported, "{} tensors are not supported", name);
  }
  if (number == onnx::TensorProto::UNDEFINED) {
    throw Error(ErrorKind::invalid, "the element type is missing");
  }
  throw Error(ErrorKind::invalid, "{} is not the number of an element type", number);
}

void check_rank(size_t rank) {
  if (rank > limits::rank) {
    throw Error(ErrorKind::unsupported, "the rank {} is beyond the limit of {}", rank,
                limits::rank);
  }
}

Type declared_type(const onnx::TypeProto& type, SizeAlgebra& sizes) {
  if (type.value_case() == onnx::TypeProto::VALUE_NOT_SET) {
    throw Error(ErrorKind::invalid, "the type is missing");
  }
  const bool optional = type.has_optional_type();
  const onnx::TypeProto& held = optional ? type.optional_type().elem_type() : type;
  const bool sequence = held.has_sequence_type();
  const onnx::TypeProto& item = sequence ? held.sequence_type().elem_type() : held;
  if (!item.has_tensor_type()) {
    throw Error(ErrorKind::unsupported,
                "the type {} is not supported: only tensors, and sequences and optionals of them",
                describe(type));
  }
  Type result = tensor_type(item.tensor_type(), sizes);
  if (sequence) result.container = optional ? Container::optional_sequence : Container::sequence;
  if (optional && !sequence) result.container = Container::optional;
  return result;
}

std::optional<Type> hinted_type(const onnx::TypeProto& type, SizeAlgebra& sizes) {
  try {
    return declared_type(type, sizes);
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::string describe(const onnx::TypeProto& type) {
  switch (type.value_case()) {
    case onnx::TypeProto::kTensorType: return describe(type.tensor_type());
    case onnx::TypeProto::kSequenceType:
      return "sequence<" + describe(type.sequence_type().elem_type()) + ">";
    case onnx::TypeProto::kOptionalType:
      return "optional<" + describe(type.optional_type().elem_type()) + ">";
    case onnx::TypeProto::kMapType: return "map";
    case onnx::TypeProto::kSparseTensorType: return "sparse tensor";
    case onnx::TypeProto::kOpaqueType: return "opaque";
    default: return "?";
  }
}

void write_type(const Type& type, onnx::TypeProto& proto) {
  onnx::TypeProto* item = &proto;
  if (is_optional(type.container)) item = item->mutable_optional_type()->mutable_elem_type();
  if (is_sequence(type.container)) item = item->mutable_sequence_type()->mutable_elem_type();
  onnx::TypeProto::Tensor& tensor = *item->mutable_tensor_type();
  tensor.set_elem_type(static_cast<int>(type.element));
  if (!type.ranked()) return;
  onnx::TensorShapeProto& shape = *tensor.mutable_shape();
  for (const Size size : *type.shape) {
    Dimension& dimension = *shape.add_dim();
    if (size.is_constant()) dimension.set_dim_value(size.value());
  }
}

}  // namespace pith
