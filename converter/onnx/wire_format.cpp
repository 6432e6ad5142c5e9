#include "converter/onnx/wire_format.h"

#include <google/protobuf/io/coded_stream.h>
#include <onnx/onnx_pb.h>

#include <optional>
#include <string_view>

#include "optimizer/errors/error.h"
#include "schema/limits.h"

namespace pith {
namespace {

using onnx::TensorProto;

/// Smaller data is cheaper to copy than to refer to.
constexpr size_t smallest_view = 1024;

enum WireType : uint8_t { varint = 0, fixed64 = 1, delimited = 2, fixed32 = 5 };

struct Field {
  int number = 0;
  int wire_type = varint;
  uint64_t integer = 0;
  std::string_view payload;
  /// The field's bytes, with its tag.
  std::string_view whole;
};

class FieldReader {
 public:
  explicit FieldReader(std::string_view message)
      : message_(message),
        stream_(reinterpret_cast<const uint8_t*>(message.data()),
                static_cast<int>(message.size())) {}

  /// Returns nothing at the message's end, or at a fault.
  std::optional<Field> next() {
    const size_t start = position();
    if (start == message_.size()) return std::nullopt;
    const uint32_t tag = stream_.ReadTag();
    Field field = {.number = static_cast<int>(tag >> 3), .wire_type = static_cast<int>(tag & 7)};
    fault_ = field.number == 0 ? Skeleton::Fault::malformed : read_value(field);
    if (fault_ != Skeleton::Fault::none) return std::nullopt;
    field.whole = message_.substr(start, position() - start);
    return field;
  }

  Skeleton::Fault fault() const { return fault_; }

 private:
  size_t position() const { return static_cast<size_t>(stream_.CurrentPosition()); }

  Skeleton::Fault read_value(Field& field) {
    using enum Skeleton::Fault;
    uint64_t length = 0;
    switch (field.wire_type) {
      case varint: return stream_.ReadVarint64(&field.integer) ? none : truncated;
      case fixed64: length = 8; break;
      case fixed32: length = 4; break;
      case delimited:
        if (!stream_.ReadVarint64(&length)) return truncated;
        break;
      default: return malformed;
    }
    if (length > message_.size() - position()) return truncated;
    field.payload = message_.substr(position(), length);
    return stream_.Skip(static_cast<int>(length)) ? none : truncated;
  }

  std::string_view message_;
  google::protobuf::io::CodedInputStream stream_;
  Skeleton::Fault fault_ = Skeleton::Fault::none;
};

/// The messages through which a tensor can be reached, and two fates for all other fields.
enum class Message : uint8_t {
  model,
  function,
  graph,
  node,
  attribute,
  sparse_tensor,
  tensor,
  kept,
  dropped
};

struct Nesting {
  Message outer;
  int field;
  Message inner;
};

constexpr Nesting nestings[] = {
    {Message::node, onnx::NodeProto::kAttributeFieldNumber, Message::attribute},
    {Message::node, onnx::NodeProto::kDocStringFieldNumber, Message::dropped},
    {Message::node, onnx::NodeProto::kMetadataPropsFieldNumber, Message::dropped},
    {Message::graph, onnx::GraphProto::kNodeFieldNumber, Message::node},
    {Message::graph, onnx::GraphProto::kInitializerFieldNumber, Message::tensor},
    {Message::graph, onnx::GraphProto::kSparseInitializerFieldNumber, Message::sparse_tensor},
    {Message::attribute, onnx::AttributeProto::kTFieldNumber, Message::tensor},
    {Message::attribute, onnx::AttributeProto::kTensorsFieldNumber, Message::tensor},
    {Message::attribute, onnx::AttributeProto::kGFieldNumber, Message::graph},
    {Message::attribute, onnx::AttributeProto::kGraphsFieldNumber, Message::graph},
    {Message::attribute, onnx::AttributeProto::kSparseTensorFieldNumber, Message::sparse_tensor},
    {Message::sparse_tensor, onnx::SparseTensorProto::kValuesFieldNumber, Message::tensor},
    {Message::sparse_tensor, onnx::SparseTensorProto::kIndicesFieldNumber, Message::tensor},
    {Message::function, onnx::FunctionProto::kNodeFieldNumber, Message::node},
    {Message::function, onnx::FunctionProto::kAttributeProtoFieldNumber, Message::attribute},
    {Message::model, onnx::ModelProto::kGraphFieldNumber, Message::graph},
    {Message::model, onnx::ModelProto::kFunctionsFieldNumber, Message::function},
    {Message::model, onnx::ModelProto::kTrainingInfoFieldNumber, Message::dropped},
};

Message message_of(Message outer, const Field& field) {
  if (field.wire_type != delimited) return Message::kept;
  for (const Nesting& nesting : nestings) {
    if (nesting.outer == outer && nesting.field == field.number) return nesting.inner;
  }
  return Message::kept;
}

/// Returns the field that holds all of a tensor's data, if it is large and laid out as in memory.
std::optional<Field> viewable_data(std::string_view tensor) {
  std::optional<Field> data;
  uint64_t data_type = TensorProto::UNDEFINED;
  int data_fields = 0;
  FieldReader reader(tensor);
  while (const auto field = reader.next()) {
    switch (field->number) {
      case TensorProto::kDataTypeFieldNumber: data_type = field->integer; break;
      case TensorProto::kSegmentFieldNumber:
        throw Error(ErrorKind::unsupported, "a tensor is stored in segments, which ONNX retired");
      case TensorProto::kRawDataFieldNumber:
      case TensorProto::kFloatDataFieldNumber:
      case TensorProto::kDoubleDataFieldNumber:
        data = field;
        ++data_fields;
        break;
      default: break;
    }
  }
  if (data_fields != 1 || data->payload.size() < smallest_view) return std::nullopt;
  const bool as_in_memory =
      data->number == TensorProto::kRawDataFieldNumber ||
      (data->number == TensorProto::kFloatDataFieldNumber && data_type == TensorProto::FLOAT) ||
      (data->number == TensorProto::kDoubleDataFieldNumber && data_type == TensorProto::DOUBLE);
  return as_in_memory ? data : std::nullopt;
}

class Stripper {
 public:
  explicit Stripper(std::string_view file) : file_(file) {}

  Skeleton run() && {
    const Skeleton::Fault fault = copy_message(Message::model, file_, 0);
    return {.bytes = std::move(out_), .fault = fault};
  }

 private:
  /// `graphs` counts the graphs around the message.
  Skeleton::Fault copy_message(Message kind, std::string_view message, int graphs) {
    if (kind == Message::graph && graphs++ > limits::subgraph_depth) {
      throw Error(ErrorKind::unsupported, "subgraphs nest deeper than the limit of {}",
                  limits::subgraph_depth);
    }
    if (kind == Message::node && ++nodes_ > limits::nodes) {
      throw Error(ErrorKind::unsupported, "the model has more than the limit of {} nodes",
                  limits::nodes);
    }
    FieldReader reader(message);
    while (const auto field = reader.next()) {
      const Message inner = message_of(kind, *field);
      if (inner == Message::kept) {
        out_ += field->whole;
      } else if (inner != Message::dropped && !copy_nested(inner, *field, graphs)) {
        return Skeleton::Fault::malformed;
      }
    }
    return reader.fault();
  }

  /// The new length is known only afterwards, so it is written as a varint of fixed width.
  bool copy_nested(Message kind, const Field& field, int graphs) {
    constexpr size_t width = 5;
    uint8_t tag[width];
    out_.append(tag, google::protobuf::io::CodedOutputStream::WriteTagToArray(
                         static_cast<uint32_t>(field.number << 3 | delimited), tag));
    const size_t start = out_.size();
    out_.append(width, '\0');
    if (kind == Message::tensor) {
      copy_tensor(field.payload);
    } else if (copy_message(kind, field.payload, graphs) != Skeleton::Fault::none) {
      return false;
    }
    const size_t length = out_.size() - start - width;
    for (size_t i = 0; i < width; ++i) {
      out_[start + i] = static_cast<char>((length >> 7 * i & 0x7f) | (i + 1 < width ? 0x80 : 0));
    }
    return true;
  }

  void copy_tensor(std::string_view tensor) {
    const auto data = viewable_data(tensor);
    if (!data) {
      out_ += tensor;
      return;
    }
    TensorProto place;
    place.mutable_segment()->set_begin(data->payload.data() - file_.data());
    place.mutable_segment()->set_end(place.segment().begin() + std::ssize(data->payload));
    const auto before = static_cast<size_t>(data->whole.data() - tensor.data());
    out_ += tensor.substr(0, before);
    out_ += place.SerializeAsString();
    out_ += tensor.substr(before + data->whole.size());
  }

  std::string_view file_;
  std::string out_;
  int64_t nodes_ = 0;
};

}  // namespace

Skeleton strip_weights(std::span<const std::byte> file) {
  return Stripper({reinterpret_cast<const char*>(file.data()), file.size()}).run();
}

}  // namespace pith
