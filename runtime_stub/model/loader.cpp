// Reads a file into a LoadedModel, trusting none of its offsets, indices and sizes.
#include <algorithm>
#include <bit>
#include <cinttypes>
#include <cstring>

#include "runtime_stub/model/checksum.h"
#include "runtime_stub/model/kernel_choice.h"
#include "runtime_stub/model/model.h"
#include "runtime_stub/model/validate.h"
#include "schema/file_layout.h"
#include "schema/pith_generated.h"

namespace pith::runtime {
namespace {

static_assert(std::endian::native == std::endian::little, "weights are read in place");

using Bytes = std::span<const std::byte>;

const uint8_t* unsigned_bytes(Bytes bytes) {
  return reinterpret_cast<const uint8_t*>(bytes.data());
}

bool is_aligned(const void* address, size_t alignment) {
  return reinterpret_cast<uintptr_t>(address) % alignment == 0;
}

/// Returns a copy that the model keeps, at a multiple of 8.
Bytes keep_copy(Bytes bytes, LoadedModel& model) {
  if (bytes.empty()) return bytes;
  std::vector<uint64_t>& copy = model.copies.emplace_back((bytes.size() + 7) / 8);
  std::memcpy(copy.data(), bytes.data(), bytes.size());
  return std::as_bytes(std::span(copy)).first(bytes.size());
}

Bytes with_alignment(Bytes bytes, size_t alignment, LoadedModel& model) {
  return is_aligned(bytes.data(), alignment) ? bytes : keep_copy(bytes, model);
}

/// Needs only the root table, which is at the front of even a truncated file.
std::optional<format::Header> find_header(Bytes bytes) {
  flatbuffers::Verifier verifier(unsigned_bytes(bytes),
                                 std::min<size_t>(bytes.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1));
  if (verifier.VerifyOffset(0) == 0) return std::nullopt;
  const auto* root = flatbuffers::GetRoot<flatbuffers::Table>(bytes.data());
  if (!root->VerifyTableStart(verifier) ||
      !root->VerifyFieldRequired<format::Header>(verifier, format::Model::VT_HEADER, 1)) {
    return std::nullopt;
  }
  format::Header header;
  std::memcpy(&header, root->GetAddressOf(format::Model::VT_HEADER), sizeof header);
  return header;
}

Status read_header(Bytes bytes, LoadedModel& model) {
  if (bytes.size() < 8 || !format::ModelBufferHasIdentifier(bytes.data())) {
    return Status::error(
        StatusCode::invalid_model, "%s",
        bytes.empty() ? "the file is empty" : "this is no Pith model; `pith convert` makes one");
  }
  const std::optional<format::Header> header =
      bytes.size() >= FLATBUFFERS_MIN_BUFFER_SIZE ? find_header(bytes) : std::nullopt;
  if (!header) return damaged("its header is truncated or unreadable");
  model.format_version = header->version();
  model.graph_bytes = header->graph_bytes();
  model.file_bytes = header->file_bytes();
  if (model.format_version > format::version) {
    return Status::error(StatusCode::unsupported,
                         "the file has format version %" PRIu32
                         ", but this runtime reads up to %" PRIu32 "; update the runtime",
                         model.format_version, format::version);
  }
  if (model.file_bytes > bytes.size()) {
    return Status::error(StatusCode::invalid_model,
                         "the file is truncated: it has %zu of its %" PRIu64 " bytes", bytes.size(),
                         model.file_bytes);
  }
  if (model.graph_bytes >= FLATBUFFERS_MAX_BUFFER_SIZE ||
      format::aligned(model.graph_bytes) + format::checksum_bytes > model.file_bytes) {
    return damaged("its graph is longer than the file");
  }
  return {};
}

const char* text_or_empty(const flatbuffers::String* text) {
  return text != nullptr ? text->c_str() : "";
}

/// Copies a verified FlatBuffer's graph into a model, checking ranges as it goes.
class GraphReader {
 public:
  GraphReader(const format::Model& file, Bytes weights, LoadedModel& model)
      : file_(file), weights_(weights), model_(model), allowance_(model.graph_bytes) {}

  Status read() {
    model_.converter_version = file_.converter_version()->c_str();
    model_.converter_options = file_.converter_options()->c_str();
    model_.math = static_cast<Math>(file_.math());
    model_.allows_infinity = file_.allows_infinity();
    PITH_TRY(read_all(file_.metadata(), model_.metadata));
    PITH_TRY(read_operators());
    PITH_TRY(read_all(file_.constants(), model_.constants));

    if (file_.subgraphs()->empty()) return damaged("it has no graph");
    depths_ = std::vector<int>(file_.subgraphs()->size(), unused);
    depths_[0] = 0;
    // The verifier has counted every node, even if subgraphs share them.
    size_t nodes = 0;
    for (const format::Subgraph* subgraph : *file_.subgraphs()) nodes += subgraph->nodes()->size();
    model_.nodes = std::vector<LoadedModel::Node>(nodes);
    PITH_TRY(read_all(file_.subgraphs(), model_.subgraphs));

    PITH_TRY(read_all(file_.inputs(), model_.inputs));
    PITH_TRY(read_all(file_.outputs(), model_.outputs));
    PITH_TRY(read_all(file_.equal_axes(), model_.equal_axes));
    PITH_TRY(read_all(file_.demands(), model_.constraints));
    return read_all(file_.states(), model_.states);
  }

 private:
  static constexpr int unused = -1;

  /// The list may be absent.
  template <class Stored, class Item>
  Status read_all(const flatbuffers::Vector<Stored>* stored, std::vector<Item>& items) {
    items = std::vector<Item>(flatbuffers::VectorLength(stored));
    for (size_t i = 0; i < items.size(); ++i) PITH_TRY(read(*stored->Get(i), items[i]));
    return {};
  }

  /// Tables could share one long list, and so make a small file cost any amount of memory.
  Status spend(size_t entries) {
    if (entries > allowance_) return damaged("its lists overlap");
    allowance_ -= entries;
    return {};
  }

  Status read_operators() {
    std::string missing;
    operators_ = std::vector<Op>(file_.operators()->size());
    for (size_t i = 0; i < operators_.size(); ++i) {
      const flatbuffers::String* name = file_.operators()->Get(i);
      PITH_TRY(spend(name->size()));
      const std::optional<Op> op = operator_named(name->string_view());
      if (op && op != Op::loop && op != Op::yield) {  // Those two are only in the IR.
        operators_[i] = *op;
      } else {
        missing.append(", ").append(name->c_str());
      }
    }
    if (missing.empty()) return {};
    return Status::error(StatusCode::unsupported,
                         "the model needs operators that this runtime lacks: %s",
                         missing.c_str() + 2);
  }

  static Status read_type(const format::ValueType& stored, LoadedModel::ValueType& type) {
    const std::optional<ElementType> element = element_type_numbered(stored.element());
    const auto container = static_cast<Container>(stored.container());
    if (!element || container > Container::optional_sequence) return damaged("a type is unknown");
    type = {*element, container};
    return {};
  }

  /// Claims part of the weights for a constant.
  Status locate(uint64_t offset, uint64_t length, LoadedModel::Constant& constant,
                const std::byte*& address) const {
    if (offset % format::weight_alignment != 0 || offset > weights_.size() ||
        length > weights_.size() - offset) {
      return damaged("a constant is misplaced");
    }
    address = weights_.data() + offset;
    constant.stored_bytes += length;
    return {};
  }

  Status read(const format::Constant& stored, LoadedModel::Constant& constant) {
    LoadedModel::ValueType& type = model_.values.emplace_back();
    PITH_TRY(read_type(*stored.type(), type));
    Tensor& tensor = constant.tensor;
    tensor.element = type.element;
    tensor.container = type.container;
    const size_t rank = stored.shape()->size();
    if (rank > limits::rank || (type.container != Container::tensor && rank != 1)) {
      return damaged("a constant has too many axes");
    }
    tensor.shape.resize(rank);
    std::memcpy(tensor.shape.data(), stored.shape()->Data(), rank * sizeof(int64_t));
    if (!is_within_limits(tensor.element, tensor.shape)) return damaged("a constant is too large");

    const std::byte* data = nullptr;
    if (stored.encoding() != nullptr) {
      PITH_TRY(read_encoding(stored, constant, data));
    } else {
      PITH_TRY(locate(stored.offset(), tensor.bytes(), constant, data));
      data = with_alignment({data, tensor.bytes()}, size_of(tensor.element), model_).data();
    }
    tensor.data = const_cast<std::byte*>(data);
    return {};
  }

  Status read_encoding(const format::Constant& stored, LoadedModel::Constant& constant,
                       const std::byte*& panels) {
    using enum ElementType;
    Tensor& tensor = constant.tensor;
    Encoding& encoding = constant.encoding;
    tensor.encoding = &encoding;
    const format::Encoding& fields = *stored.encoding();
    encoding.storage = static_cast<ElementType>(fields.storage());
    encoding.high_bits = fields.high_bits();
    const int extras = (encoding.high_bits != 0 ? 1 : 0) + (fields.levels() ? 1 : 0);
    if (!is_storage(encoding.storage) || encoding.high_bits > 2 ||
        extras > (encoding.storage == u4 ? 1 : 0) ||
        model_.values.back() != LoadedModel::ValueType{f32} || tensor.rank() < 2 ||
        tensor.count() == 0) {
      return damaged("a constant cannot have its encoding");
    }
    const int64_t count = panel_count(tensor.shape[0]);
    const int64_t columns = tensor.count() / tensor.shape[0];
    PITH_TRY(locate(stored.offset(), count * encoding.panel_bytes(columns), constant, panels));
    if (is_real(encoding.storage)) return {};

    encoding.block = fields.block();
    const auto type = encoding.parameter_type = static_cast<ElementType>(fields.parameter_type());
    const bool has_its_type =
        fields.row_scales() ? type == i8 && !fields.minimums() : type == f32 || type == f16;
    if (encoding.block <= 0 || encoding.block > limits::tensor_bytes ||
        encoding.block % encoding.depth() != 0 || !has_its_type || !fields.scales() ||
        (fields.minimums() && fields.zero_points())) {
      return damaged("a constant's quantization is malformed");
    }
    const uint64_t rows = count * panel_rows;
    const uint64_t blocks = rows * encoding.blocks(columns);
    const struct {
      flatbuffers::Optional<uint64_t> offset;
      uint64_t bytes;
      const std::byte*& data;
    } lists[] = {{fields.scales(), blocks * size_of(type), encoding.scales},
                 {fields.minimums(), blocks * size_of(type), encoding.minimums},
                 {fields.zero_points(), blocks, encoding.zero_points},
                 {fields.row_scales(), rows * sizeof(float), encoding.row_scales},
                 {fields.levels(), level_count, encoding.levels}};
    for (const auto& [offset, bytes, data] : lists) {
      if (offset) PITH_TRY(locate(*offset, bytes, constant, data));
    }
    return {};
  }

  Status define(const flatbuffers::Vector<const format::ValueType*>& types, IdRange& values) {
    PITH_TRY(spend(types.size()));
    const auto first = static_cast<ValueId>(model_.values.size());
    for (const format::ValueType* type : types) {
      PITH_TRY(read_type(*type, model_.values.emplace_back()));
    }
    values = IdRange(first, static_cast<ValueId>(model_.values.size()));
    return {};
  }

  /// Looks among the constants, and the values that the current subgraph has defined so far.
  Status resolve(const flatbuffers::Vector<int32_t>& references, std::vector<ValueId>& values) {
    PITH_TRY(spend(references.size()));
    values = std::vector<ValueId>(references.size(), no_value);
    for (size_t i = 0; i < values.size(); ++i) {
      const int32_t reference = references[i];
      if (reference == format::absent_operand) continue;
      const bool own = reference >= 0;
      const ValueId value = own ? first_value_ + reference : format::constant_reference(reference);
      if (value >= (own ? model_.values.size() : model_.constants.size())) {
        return damaged("a value is used before it is defined");
      }
      values[i] = value;
    }
    return {};
  }

  Status read(const format::Subgraph& stored, LoadedModel::Subgraph& subgraph) {
    const int depth = depths_[&subgraph - model_.subgraphs.data()];
    if (depth == unused) return damaged("a subgraph belongs to no node");
    if (depth > limits::subgraph_depth) return damaged("subgraphs nest too deeply");
    first_value_ = static_cast<ValueId>(model_.values.size());
    PITH_TRY(define(*stored.arguments(), subgraph.arguments));
    const NodeId first_node = next_node_;
    for (const format::Node* stored_node : *stored.nodes()) {
      if (stored_node->op() >= operators_.size()) return damaged("a node has no operator");
      LoadedModel::Node& node = model_.nodes[next_node_++];
      PITH_TRY(within(node, read_node(*stored_node, depth, node)));
    }
    subgraph.nodes = IdRange(first_node, next_node_);
    return resolve(*stored.results(), subgraph.results);
  }

  Status read_node(const format::Node& stored, int depth, LoadedModel::Node& node) {
    node.op = operators_[stored.op()];
    node.name = file_.operators()->Get(stored.op())->c_str();
    node.origin = text_or_empty(stored.origin());
    PITH_TRY(resolve(*stored.operands(), node.operands));
    PITH_TRY(define(*stored.results(), node.results));
    if (stored.attributes() != nullptr) PITH_TRY(read_attributes(*stored.attributes(), node));

    const size_t count = node.op == Op::if_ || node.op == Op::while_ ? node.subgraphs.size() : 0;
    if (flatbuffers::VectorLength(stored.subgraphs()) != count) {
      return damaged("it has the wrong number of subgraphs");
    }
    for (size_t i = 0; i < count; ++i) {
      const uint32_t index = node.subgraphs[i] = stored.subgraphs()->Get(i);
      if (index >= depths_.size() || depths_[index] != unused) {
        return damaged("a subgraph is missing or used twice");
      }
      depths_[index] = depth + 1;
    }
    return {};
  }

  /// The verifier checks the alignment of a list's length, but not that of its entries.
  template <class T>
  static std::vector<T> copy_of(const flatbuffers::Vector<T>& stored) {
    std::vector<T> values(stored.size());
    std::copy_n(stored.Data(), values.size() * sizeof(T),
                reinterpret_cast<uint8_t*>(values.data()));
    return values;
  }

  /// Returns false if it is of a kind that is yet to come.
  static bool read_value(const format::Attribute& stored, AttributeValue& value) {
    if (const auto* integer = stored.value_as_Integer()) {
      value.emplace<int64_t>(integer->value());
    } else if (const auto* real = stored.value_as_Real()) {
      value.emplace<float>(real->value());
    } else if (const auto* integers = stored.value_as_Integers()) {
      value.emplace<std::vector<int64_t>>(copy_of(*integers->values()));
    } else if (const auto* reals = stored.value_as_Reals()) {
      value.emplace<std::vector<float>>(copy_of(*reals->values()));
    } else if (const auto* text = stored.value_as_Text()) {
      value.emplace<std::string>().append(text->value()->c_str(), text->value()->size());
    } else {
      return false;
    }
    return true;
  }

  Status read_attributes(const flatbuffers::Vector<flatbuffers::Offset<format::Attribute>>& stored,
                         LoadedModel::Node& node) {
    std::vector<Attribute> list(stored.size());
    for (size_t i = 0; i < list.size(); ++i) {
      const flatbuffers::String& name = *stored[i]->name();
      const AttributeInfo* known = info(node.op).find_attribute(name.string_view());
      AttributeValue& value = list[i].value;
      if (known == nullptr || !read_value(*stored[i], value) || !known->accepts(value)) {
        return Status::error(StatusCode::unsupported,
                             "this runtime does not know the attribute '%s' or its value",
                             name.c_str());
      }
      list[i].name = known->name();
      PITH_TRY(spend(bytes_of(value).size()));
    }
    node.attributes = Attributes(std::move(list));
    return {};
  }

  Status read(const format::Port& stored, LoadedModel::Port& port) const {
    port.name = stored.name()->c_str();
    port.labels = stored.labels();
    PITH_TRY(read_type(*stored.type(), port.type));
    if (stored.default_constant()) {
      port.default_constant = *stored.default_constant();
      if (port.default_constant >= model_.constants.size()) return damaged("a default is missing");
    }
    port.has_rank = stored.shape() != nullptr;
    if (!port.has_rank) return {};
    const size_t rank = stored.shape()->size();
    if (rank > limits::rank) return damaged("a shape has too many axes");
    for (auto* sizes : {&port.sizes, &port.least_sizes, &port.most_sizes}) {
      *sizes = std::vector<int64_t>(rank);
    }
    port.size_names = std::vector<const char*>(rank);
    for (size_t axis = 0; axis < rank; ++axis) {
      const format::Dimension* dimension = stored.shape()->Get(axis);
      if (dimension->size() < LoadedModel::Port::unknown) return damaged("a size is negative");
      port.sizes[axis] = dimension->size();
      port.size_names[axis] = text_or_empty(dimension->name());
      const bool is_fixed = dimension->size() != LoadedModel::Port::unknown;
      port.least_sizes[axis] = is_fixed ? dimension->size() : dimension->least();
      port.most_sizes[axis] = is_fixed ? dimension->size() : dimension->most();
    }
    return {};
  }

  Status read(const format::State& stored, LoadedModel::State& state) {
    if (stored.input() >= model_.inputs.size() || stored.output() >= model_.outputs.size()) {
      return damaged("a state has no port");
    }
    LoadedModel::Port& input = model_.inputs[stored.input()];
    LoadedModel::Port& output = model_.outputs[stored.output()];
    using enum ElementType;
    const auto narrow = static_cast<ElementType>(stored.narrow_element());
    const bool can_narrow = (narrow == i8 || narrow == f16) &&
                            (input.type.element == f32 || input.type.element == f16) &&
                            std::max(stored.growing_axis(), 0) + 1 < std::ssize(input.sizes);
    if ((narrow != none && !can_narrow) || (stored.window() != 0 && stored.growing_axis() < 0) ||
        stored.window() < 0 || stored.window() > limits::tensor_bytes ||
        input.state != LoadedModel::Port::stateless ||
        output.state != LoadedModel::Port::stateless || input.type != output.type ||
        input.type.container != Container::tensor || !input.has_rank ||
        stored.growing_axis() >= std::ssize(input.sizes)) {
      return damaged("a state does not fit its ports");
    }
    PITH_TRY(spend(stored.initial_shape()->size() * sizeof(int64_t)));
    input.state = output.state = static_cast<uint32_t>(&state - model_.states.data());
    state = {stored.input(),         stored.output(),
             stored.growing_axis(),  copy_of(*stored.initial_shape()),
             stored.ignores_empty(), narrow,
             stored.window()};
    return {};
  }

  Status read(const format::Demand& stored, LoadedModel::ShapeConstraint& constraint) {
    PITH_TRY(spend(stored.program()->size() * sizeof(int64_t)));
    constraint = {copy_of(*stored.program()), text_or_empty(stored.origin())};
    return {};
  }

  static Status read(const format::EqualAxes& stored, std::array<LoadedModel::InputAxis, 2>& axes) {
    axes = {{{stored.first_input(), stored.first_axis()},
             {stored.second_input(), stored.second_axis()}}};
    return {};
  }

  static Status read(const format::Property& stored, LoadedModel::Property& property) {
    property = {stored.key()->c_str(), stored.value()->string_view()};
    return {};
  }

  const format::Model& file_;
  Bytes weights_;
  LoadedModel& model_;
  uint64_t allowance_;
  std::vector<Op> operators_;
  /// The depth of each subgraph, once a node has claimed it.
  std::vector<int> depths_;
  ValueId first_value_ = 0;
  NodeId next_node_ = 0;
};

}  // namespace

Status load_model(Bytes bytes, LoadedModel& model, bool verify_checksum) {
  if (!is_aligned(bytes.data(), 4)) {
    return Status::error(StatusCode::invalid_input,
                         "a model must start at an address or offset that is a multiple of 4");
  }
  PITH_TRY(read_header(bytes, model));
  const Bytes content = bytes.first(model.file_bytes - format::checksum_bytes);
  model.checksum = checksum_at_end(bytes.first(model.file_bytes));
  if (verify_checksum && checksum(content) != model.checksum) {
    return damaged("its checksum does not match");
  }

  // The app holds pointers to the graph's texts, which must outlast whatever happens to a file.
  Bytes graph = content.first(model.graph_bytes);
  graph =
      model.file.contains(graph.data()) ? keep_copy(graph, model) : with_alignment(graph, 8, model);
  flatbuffers::Verifier::Options options;
  options.max_tables = static_cast<flatbuffers::uoffset_t>(graph.size() / 4);
  flatbuffers::Verifier verifier(unsigned_bytes(graph), graph.size(), options);
  if (!format::VerifyModelBuffer(verifier)) return damaged("its graph is unreadable");

  const Bytes weights = content.subspan(format::aligned(model.graph_bytes));
  PITH_TRY(GraphReader(*format::GetModel(graph.data()), weights, model).read());
  PITH_TRY(validate(model));
  return choose_kernels(model);
}

Status load_model(const char* path, LoadedModel& model, bool verify_checksum) {
  Status status = model.file.map(path);
  if (status.ok()) status = load_model(model.file.bytes(), model, verify_checksum);
  return std::move(status).within("%s", path);
}

}  // namespace pith::runtime
