#include "converter/litert/model/reader.h"

#include <algorithm>
#include <cstring>
#include <memory>

#include "converter/litert/model/packing.h"
#include "converter/litert/model/slots.h"
#include "converter/system/contents.h"
#include "optimizer/errors/error.h"

namespace pith::litert {
namespace {

using Bytes = std::span<const std::byte>;

struct Damaged {};

Bytes part(Bytes file, uint64_t place, uint64_t length) {
  if (place > file.size() || length > file.size() - place) throw Damaged();
  return file.subspan(place, length);
}

template <class T>
T load(Bytes file, uint64_t place) {
  T value;
  std::memcpy(&value, part(file, place, sizeof value).data(), sizeof value);
  return value;
}

/// A FlatBuffer table, every read of which is checked.
class Table {
 public:
  /// The table lies at the place that the offset at `reference` points to.
  Table(Bytes file, uint64_t reference)
      : file_(file), place_(reference + load<uint32_t>(file, reference)) {}

  bool has(size_t slot) const { return field(slot) != 0; }
  template <class T>
  T number(size_t slot, T absent = 0) const {
    return has(slot) ? load<T>(file_, field(slot)) : absent;
  }
  Table table(size_t slot) const { return {file_, field(slot)}; }

  Bytes bytes(size_t slot, size_t entry_size = 1) const {
    if (!has(slot)) return {};
    const uint64_t start = table(slot).place_;
    return part(file_, start + sizeof(uint32_t), load<uint32_t>(file_, start) * entry_size);
  }
  template <class T>
  std::vector<T> list(size_t slot) const {
    const Bytes all = bytes(slot, sizeof(T));
    std::vector<T> entries(all.size() / sizeof(T));
    std::ranges::copy(all, reinterpret_cast<std::byte*>(entries.data()));
    return entries;
  }
  std::string text(size_t slot) const {
    const std::vector<char> letters = list<char>(slot);
    return {letters.begin(), letters.end()};
  }
  std::vector<Table> tables(size_t slot) const {
    const Bytes offsets = bytes(slot, sizeof(uint32_t));
    std::vector<Table> all;
    for (size_t at = 0; at < offsets.size(); at += sizeof(uint32_t)) {
      all.emplace_back(file_, &offsets[at] - file_.data());
    }
    return all;
  }

 private:
  /// Returns the field's place in the file, or 0 if it is absent.
  uint64_t field(size_t slot) const {
    const uint64_t layout = place_ - load<int32_t>(file_, place_);
    const uint64_t entry = 4 + 2 * slot;
    const uint16_t offset =
        entry < load<uint16_t>(file_, layout) ? load<uint16_t>(file_, layout + entry) : 0;
    return offset != 0 ? place_ + offset : 0;
  }

  Bytes file_;
  uint64_t place_;
};

template <class List>
const auto& entry(const List& list, size_t index) {
  if (index >= list.size()) throw Damaged();
  return list[index];
}

bool serves_variables(const Operator& op) {
  using enum Builtin;
  return op.builtin == call_once || op.builtin == var_handle || op.builtin == assign_variable ||
         op.builtin == if_;
}

class Reader {
 public:
  explicit Reader(std::shared_ptr<const MappedFile> file)
      : file_(std::move(file)),
        root_(file_->bytes(), 0),
        buffers_(root_.tables(slot::model::buffers)) {}

  TfliteModel metadata() const {
    TfliteModel model;
    for (const Table& item : root_.tables(slot::model::metadata)) {
      const Bytes value = buffer(item.number<uint32_t>(slot::named_index::index));
      model.metadata.emplace_back(
          item.text(slot::named_index::name),
          std::string(reinterpret_cast<const char*>(value.data()), value.size()));
    }
    return model;
  }

  std::vector<Subgraph> subgraphs() const {
    const std::vector<Table> codes = root_.tables(slot::model::codes);
    std::vector<Subgraph> graphs;
    for (const Table& table : root_.tables(slot::model::subgraphs)) {
      Subgraph& graph = graphs.emplace_back();
      const std::vector<Table> tensors = table.tables(slot::subgraph::tensors);
      for (const Table& each : tensors) graph.add(tensor(each));
      for (size_t id = 0; id < tensors.size(); ++id)
        take_blocks(tensors[id], graph.tensors[id], graph);
      graph.inputs = ids(table, slot::subgraph::inputs, graph);
      graph.outputs = ids(table, slot::subgraph::outputs, graph);
      for (const Table& each : table.tables(slot::subgraph::operators)) {
        graph.operators.push_back(
            op(each, entry(codes, each.number<uint32_t>(slot::op::code)), graph));
      }
    }
    for (const Table& table : root_.tables(slot::model::signatures)) {
      const auto index = table.number<uint32_t>(slot::signature::subgraph);
      if (index >= graphs.size()) throw Damaged();
      if (index > 0) graphs[index].signature_key = table.text(slot::signature::key);
    }
    if (graphs.empty()) throw Damaged();
    return graphs;
  }

 private:
  Bytes buffer(size_t index) const {
    const Table& table = entry(buffers_, index);
    if (!table.has(slot::buffer::offset)) return table.bytes(slot::buffer::data);
    return part(file_->bytes(), table.number<uint64_t>(slot::buffer::offset),
                table.number<uint64_t>(slot::buffer::size));
  }

  static std::vector<TensorId> ids(const Table& table, size_t slot, const Subgraph& graph) {
    std::vector<TensorId> all = table.list<TensorId>(slot);
    for (const TensorId id : all) entry(graph.tensors, id);
    return all;
  }

  Tensor tensor(const Table& table) const {
    const auto code = table.number<int8_t>(slot::tensor::type);
    if (code == resource_code) return {table.text(slot::tensor::name), ElementType::none};
    const std::optional<ElementType> element = element_coded(code);
    const std::vector shape = table.list<int32_t>(slot::tensor::shape);
    Tensor tensor{
        table.text(slot::tensor::name), element.value_or(ElementType::none), shape,
        table.has(slot::tensor::signature) ? table.list<int32_t>(slot::tensor::signature) : shape,
        table.number<uint8_t>(slot::tensor::has_rank) != 0};
    if (!element || shape.size() > limits::rank || tensor.signature.size() != shape.size())
      throw Damaged();
    if (table.has(slot::tensor::scales)) {
      const Table scales = table.table(slot::tensor::scales);
      tensor.scales = {scales.list<float>(slot::scales::scales),
                       scales.list<int64_t>(slot::scales::zero_points),
                       scales.number<int32_t>(slot::scales::axis)};
    }
    if (const Bytes data = buffer(table.number<uint32_t>(slot::tensor::buffer)); !data.empty()) {
      Shape sizes;
      for (const int32_t size : shape) sizes.push_back(size);
      if (!is_within_limits(*element, sizes) ||
          packed_bytes(*element, element_count(sizes)) != data.size()) {
        throw Damaged();
      }
      const Constant bytes =
          Constant::view(ElementType::u8, {std::ssize(data)}, data.data(), file_);
      tensor.data = info(*element).bits < 8 ? unpacked(bytes, *element, sizes)
                                            : Constant::view(*element, sizes, data.data(), file_);
    }
    return tensor;
  }

  /// Moves the scales of a tensor's blocks, if it has any, out of the tensor that holds them.
  static void take_blocks(const Table& table, Tensor& tensor, Subgraph& graph) {
    if (!tensor.scales) return;
    const Table quantization = table.table(slot::tensor::scales);
    if (quantization.number<uint8_t>(slot::scales::details_tag) != blocks_tag) return;
    const Table details = quantization.table(slot::scales::details);
    const auto id = details.number<TensorId>(slot::blocks::scales);
    const auto size = details.number<int32_t>(slot::blocks::size);
    const Tensor& scales = entry(graph.tensors, id);
    if (!tensor.data || tensor.element != ElementType::i4 || tensor.shape.size() != 2 ||
        size <= 0 || tensor.shape[1] % size != 0 || !scales.data ||
        scales.element != ElementType::f16 ||
        scales.shape != std::vector{tensor.shape[0], tensor.shape[1] / size}) {
      throw Damaged();
    }
    tensor.scales.reset();
    tensor.blocks = {size, *std::exchange(graph.tensors[id].data, std::nullopt)};
  }

  static Operator op(const Table& table, const Table& code, Subgraph& graph) {
    const std::optional<Builtin> builtin = builtin_coded(code.number<int32_t>(slot::code::code));
    if (!builtin) throw Damaged();
    Operator op{
        *builtin, ids(table, slot::op::inputs, graph), {}, ids(table, slot::op::outputs, graph)};
    for (std::vector<TensorId>* ports : {&op.inputs, &op.outputs}) {
      if (!ports->empty()) continue;
      if (!serves_variables(op)) throw Damaged();
      ports->push_back(graph.add(Tensor{"", ElementType::none}));
    }
    const std::vector<OptionInfo>& options = info(op.builtin).options;
    for (size_t index = 0; index < options.size() && table.has(slot::op::options); ++index) {
      const Table values = table.table(slot::op::options);
      const auto [name, kind] = options[index];
      if (kind == OptionInfo::Kind::byte) op.options.set({name, values.number<int8_t>(index)});
      if (kind == OptionInfo::Kind::word) op.options.set({name, values.number<int32_t>(index)});
      if (kind == OptionInfo::Kind::real) op.options.set({name, values.number<float>(index)});
    }
    return op;
  }

  std::shared_ptr<const MappedFile> file_;
  Table root_;
  std::vector<Table> buffers_;
};

}  // namespace

TfliteModel read(const std::filesystem::path& path) {
  const auto file = map_file(path, fmt::format("cannot read '{}': ", path.string()));
  try {
    if (std::memcmp(part(file->bytes(), 4, 4).data(), file_identifier, 4) != 0) throw Damaged();
    const Reader reader(file);
    TfliteModel model = reader.metadata();
    if (std::ranges::none_of(model.metadata,
                             [](const auto& item) { return item.first == version_key; })) {
      throw Error(ErrorKind::unsupported,
                  "'{}' is from another converter; Pith reads only its own .tflite files",
                  path.string());
    }
    model.subgraphs = reader.subgraphs();
    return model;
  } catch (const Damaged&) {
    throw Error(ErrorKind::invalid,
                "'{}' is damaged, or not a .tflite file of this version of Pith", path.string());
  }
}

}  // namespace pith::litert
