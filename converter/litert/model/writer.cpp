// The constants follow the FlatBuffer's tables, so that they can be streamed. While the file stays
// under 2 GiB, each is an ordinary vector that its table points forward to. Beyond that, the table
// gives its offset and size.
#include "converter/litert/model/writer.h"

#include <flatbuffers/flatbuffer_builder.h>

#include <array>
#include <functional>
#include <map>

#include "converter/litert/model/packing.h"
#include "converter/litert/model/slots.h"

namespace pith::litert {
namespace {

using Ref = flatbuffers::Offset<void>;

constexpr uint64_t alignment = 64;
/// Leaves the tables room below the limit of a FlatBuffer's offsets.
constexpr uint64_t most_inline_bytes = (uint64_t{2} << 30) - (uint64_t{128} << 20);

/// A number, whose type gives its width, or a reference, which may be null.
struct Field {
  template <class T>
  Field(size_t slot, T value) {
    const auto offset = flatbuffers::FieldIndexToOffset(static_cast<flatbuffers::voffset_t>(slot));
    add = [=](flatbuffers::FlatBufferBuilder& builder) {
      if constexpr (std::is_arithmetic_v<T>) {
        builder.AddElement(offset, value);
      } else {
        builder.AddOffset(offset, value);
      }
    };
  }

  std::function<void(flatbuffers::FlatBufferBuilder&)> add;
};

class Writer {
 public:
  explicit Writer(const TfliteModel& model) : model_(model) {}

  void write(FunctionRef<void(std::span<const std::byte>)> sink) {
    builder_.Finish(model(), file_identifier);
    const uint64_t tables = builder_.GetSize();
    const uint64_t start = (tables + alignment - 1) / alignment * alignment;
    for (const Buffer& buffer : buffers_) {
      const uint64_t place = tables - buffer.field_from_end;
      uint8_t* const field = builder_.GetBufferPointer() + place;
      if (is_inline()) {
        flatbuffers::WriteScalar<uint32_t>(field, start + buffer.offset - sizeof(uint32_t) - place);
      } else {
        flatbuffers::WriteScalar<uint64_t>(field, start + buffer.offset);
      }
    }
    sink(std::as_bytes(std::span(builder_.GetBufferPointer(), tables)));

    static constexpr std::array<std::byte, 3 * alignment> zeros{};
    uint64_t written = tables;
    for (const Buffer& buffer : buffers_) {
      const auto length = static_cast<uint32_t>(buffer.data.bytes());
      sink(std::span(zeros).first(start + buffer.offset - sizeof length - written));
      sink(std::as_bytes(std::span(&length, 1)));
      buffer.data.for_each_piece(sink);
      written = start + buffer.offset + buffer.data.bytes();
    }
    // XNNPACK reads a little past the end of a tensor.
    sink(std::span(zeros).first(alignment));
  }

 private:
  struct Buffer {
    Constant data;
    /// The offset from the start of the constants.
    uint64_t offset;
    /// Where the field that is to locate it lies, counted from the end of the tables.
    uint64_t field_from_end = 0;
  };

  bool is_inline() const { return buffer_bytes_ <= most_inline_bytes; }

  Ref table(const std::vector<Field>& fields) {
    const flatbuffers::uoffset_t start = builder_.StartTable();
    for (const Field& field : fields) field.add(builder_);
    return builder_.EndTable(start);
  }
  template <class T>
  Ref list(const std::vector<T>& entries) {
    return builder_.CreateVector(entries).Union();
  }
  Ref text(std::string_view words) { return builder_.CreateString(words).Union(); }

  /// Buffer 0 is empty, and serves whatever has no bytes.
  uint32_t buffer_of(const Constant& data) {
    if (data.bytes() == 0) return 0;
    const uint64_t hash = data.hash();
    for (auto [entry, end] = by_hash_.equal_range(hash); entry != end; ++entry) {
      if (buffers_[entry->second - 1].data == data) return entry->second;
    }
    const uint64_t offset =
        (buffer_bytes_ + sizeof(uint32_t) + alignment - 1) / alignment * alignment;
    buffers_.push_back({data, offset});
    buffer_bytes_ = offset + data.bytes();
    return by_hash_.emplace(hash, buffers_.size())->second;
  }

  Ref buffers() {
    std::vector<Ref> tables = {table({})};
    for (Buffer& buffer : buffers_) {
      const flatbuffers::uoffset_t start = builder_.StartTable();
      const Field place = is_inline() ? Field(slot::buffer::data, uint32_t{})
                                      : Field(slot::buffer::offset, uint64_t{});
      place.add(builder_);
      buffer.field_from_end = builder_.GetSize();
      if (!is_inline()) Field(slot::buffer::size, uint64_t{buffer.data.bytes()}).add(builder_);
      tables.emplace_back(builder_.EndTable(start));
    }
    return list(tables);
  }

  Ref scales(const Scales& scales) {
    return table({{slot::scales::scales, list(scales.scales)},
                  {slot::scales::zero_points, zero_points(scales.zero_points)},
                  {slot::scales::axis, scales.axis}});
  }

  /// Tensors share equal lists, since most are all zeros and each entry takes eight bytes.
  Ref zero_points(const std::vector<int64_t>& entries) {
    const auto [entry, added] = zero_points_.try_emplace(entries);
    if (added) entry->second = list(entries);
    return entry->second;
  }

  /// The scales of blocks become a further tensor of `graph`.
  Ref blocks(const Blocks& blocks, const std::string& name, Subgraph& graph) {
    const Ref details = table({{slot::blocks::scales, graph.add(blocks.scales, name + ".scales")},
                               {slot::blocks::zero_points, int32_t{-1}},
                               {slot::blocks::size, blocks.size}});
    return table({{slot::scales::details, details}, {slot::scales::details_tag, blocks_tag}});
  }

  Ref tensor(TensorId id, Subgraph& graph) {
    const Tensor tensor = graph.tensors[id];
    const Ref quantization = tensor.blocks   ? blocks(*tensor.blocks, tensor.name, graph)
                             : tensor.scales ? scales(*tensor.scales)
                                             : Ref();
    const int8_t type =
        tensor.element == ElementType::none ? resource_code : type_code(tensor.element).value();
    return table({{slot::tensor::shape, list(tensor.shape)},
                  {slot::tensor::buffer, tensor.data ? buffer_of(packed(*tensor.data)) : 0U},
                  {slot::tensor::name, text(tensor.name)},
                  {slot::tensor::scales, quantization},
                  {slot::tensor::signature, tensor.is_dynamic() ? list(tensor.signature) : Ref()},
                  {slot::tensor::type, type},
                  {slot::tensor::has_rank, static_cast<uint8_t>(tensor.ranked)}});
  }

  Field option(size_t slot, const OptionInfo& option, const Attributes& values) {
    switch (option.kind) {
      using enum OptionInfo::Kind;
      case byte: return {slot, static_cast<int8_t>(values.integer(option.name))};
      case word: return {slot, static_cast<int32_t>(values.integer(option.name))};
      case wide: return {slot, values.integer(option.name)};
      case real: return {slot, values.real(option.name)};
      case text: return {slot, this->text(values.text(option.name))};
      case list: break;
    }
    const std::span<const int64_t> entries = values.integers(option.name);
    return {slot, list(std::vector<int32_t>(entries.begin(), entries.end()))};
  }

  Ref op(const Operator& op, const Subgraph& graph) {
    const BuiltinInfo& row = info(op.builtin);
    const std::pair key(row.code, version_of(op, graph));
    const auto [entry, added] = code_indices_.emplace(key, codes_.size());
    if (added) {
      codes_.push_back(
          table({{slot::code::code, key.first},
                 {slot::code::version, key.second},
                 {slot::code::small_code, static_cast<int8_t>(std::min(key.first, 127))}}));
    }
    std::vector<Field> options;
    for (size_t slot = 0; slot < row.options.size(); ++slot) {
      if (op.options.find(row.options[slot].name) == nullptr) continue;
      options.push_back(option(slot, row.options[slot], op.options));
    }
    return table({{slot::op::code, entry->second},
                  {slot::op::inputs, list(op.inputs)},
                  {slot::op::outputs, list(op.outputs)},
                  {slot::op::options, row.options_tag != 0 ? table(options) : Ref()},
                  {slot::op::options_tag, row.options_tag}});
  }

  Ref subgraph(Subgraph graph, std::string_view name) {
    std::vector<Ref> tensors;
    std::vector<Ref> operators;
    for (TensorId id = 0; id < std::ssize(graph.tensors); ++id)
      tensors.push_back(tensor(id, graph));
    for (const Operator& each : graph.operators) operators.push_back(op(each, graph));
    return table({{slot::subgraph::tensors, list(tensors)},
                  {slot::subgraph::inputs, list(graph.inputs)},
                  {slot::subgraph::outputs, list(graph.outputs)},
                  {slot::subgraph::operators, list(operators)},
                  {slot::subgraph::name, text(name)}});
  }

  Ref named_index(std::string_view name, uint32_t index) {
    return table({{slot::named_index::name, text(name)}, {slot::named_index::index, index}});
  }

  Ref signature(uint32_t index, std::string_view key) {
    const Subgraph& graph = model_.subgraphs[index];
    const auto ports = [&](const std::vector<TensorId>& ids) {
      std::vector<Ref> entries;
      entries.reserve(ids.size());
      for (const TensorId id : ids) entries.push_back(named_index(graph.tensors[id].name, id));
      return list(entries);
    };
    return table({{slot::signature::inputs, ports(graph.inputs)},
                  {slot::signature::outputs, ports(graph.outputs)},
                  {slot::signature::key, text(key)},
                  {slot::signature::subgraph, index}});
  }

  Ref signatures() {
    std::vector<Ref> entries = {signature(0, "serving_default")};
    for (uint32_t index = 1; index < model_.subgraphs.size(); ++index) {
      const std::string& key = model_.subgraphs[index].signature_key;
      if (!key.empty()) entries.push_back(signature(index, key));
    }
    return list(entries);
  }

  Ref metadata() {
    std::vector<Ref> entries;
    const auto add = [&](std::string_view name, std::string_view value) {
      const Constant bytes = Constant::copy(ElementType::u8, {std::ssize(value)}, value.data());
      entries.push_back(named_index(name, buffer_of(bytes)));
    };
    for (const auto& [name, value] : model_.metadata) add(name, value);
    if (!is_inline()) add("buffer_location", "outside flatbuffers");
    return list(entries);
  }

  Ref model() {
    std::vector<Ref> subgraphs;
    for (const Subgraph& graph : model_.subgraphs) {
      const size_t index = subgraphs.size();
      subgraphs.push_back(subgraph(graph, index == 0 ? "main" : std::to_string(index)));
    }
    return table({{slot::model::version, 3U},
                  {slot::model::codes, list(codes_)},
                  {slot::model::subgraphs, list(subgraphs)},
                  {slot::model::description, text("Converted by Pith")},
                  {slot::model::metadata, metadata()},
                  {slot::model::buffers, buffers()},
                  {slot::model::signatures, signatures()}});
  }

  const TfliteModel& model_;
  flatbuffers::FlatBufferBuilder builder_;
  std::vector<Ref> codes_;
  /// The index in `codes_` of each code and version.
  std::map<std::pair<int32_t, int32_t>, uint32_t> code_indices_;
  std::map<std::vector<int64_t>, Ref> zero_points_;
  std::vector<Buffer> buffers_;
  std::unordered_multimap<uint64_t, uint32_t> by_hash_;
  uint64_t buffer_bytes_ = 0;
};

}  // namespace

void write(const TfliteModel& model, FunctionRef<void(std::span<const std::byte>)> sink) {
  Writer(model).write(sink);
}

}  // namespace pith::litert
