#include "converter/pith/writer.h"

#include <algorithm>
#include <future>
#include <map>
#include <stdexcept>

#include "converter/pith/weights.h"
#include "converter/system/contents.h"
#include "optimizer/errors/error.h"
#include "optimizer/ir/interface.h"
#include "optimizer/ir/size_hints.h"
#include "schema/file_layout.h"
#include "schema/pith_generated.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace pith {
namespace {

using flatbuffers::Offset;

format::ValueType stored_type(ElementType element, Container container = Container::tensor) {
  return {static_cast<uint8_t>(element), static_cast<uint8_t>(container)};
}

/// Cuts the middle out of a long origin, between whole UTF-8 characters.
std::string label_of(std::string_view origin) {
  constexpr size_t kept = 48;
  constexpr std::string_view gap = "...";
  if (origin.size() <= 2 * kept + gap.size()) return std::string(origin);
  const auto character_at = [&](size_t position) {
    while (position > 0 && (origin[position] & 0xC0) == 0x80) --position;
    return position;
  };
  return std::string(origin.substr(0, character_at(kept)))
      .append(gap)
      .append(origin.substr(character_at(origin.size() - kept)));
}

/// Pairs each axis of a state with the first that has the same symbol.
std::vector<format::EqualAxes> shared_axes(const Module& module) {
  std::vector<format::EqualAxes> pairs;
  std::map<const SizeExpression*, std::pair<uint32_t, uint32_t>> first_axes;
  for (const Module::State& state : module.states) {
    const Type type = input_type(module, state.input);
    for (uint32_t axis = 0; axis < type.rank(); ++axis) {
      if (type.size(axis).is_constant()) continue;
      const auto [first, is_new] =
          first_axes.try_emplace(type.size(axis).expression(), state.input, axis);
      if (!is_new) pairs.emplace_back(first->second.first, first->second.second, state.input, axis);
    }
  }
  return pairs;
}

/// Builds the FlatBuffer. Each part is made in a statement of its own, because the order in which
/// arguments are evaluated, and with it the bytes, would depend on the compiler.
class GraphWriter {
 public:
  GraphWriter(const Module& module, WeightTable& weights)
      : module_(module), weights_(weights), numbers_(module.value_count()) {}

  /// Returns bytes that live as long as the writer.
  std::span<const std::byte> write(const FileInfo& file) {
    std::vector<Offset<format::Subgraph>> written;
    pending_.push_back({&module_.body(), 0});
    while (written.size() < pending_.size()) written.push_back(subgraph(pending_[written.size()]));

    const auto subgraphs = builder_.CreateVector(written);
    const auto inputs = list(module_.inputs.size(), [&](size_t i) {
      const Module::Input& input = module_.inputs[i];
      return port(input, input_type(module_, i), file.labels.of_input(input.name));
    });
    const auto outputs = list(module_.body().results().size(), [&](size_t i) {
      const std::string& name = module_.output_names[i];
      return port({name}, output_type(module_, i), file.labels.of_output(name));
    });
    const auto constants =
        list(weights_.entries().size(), [&](size_t i) { return constant(weights_.entries()[i]); });
    const auto operators = list(
        operators_.size(), [&](size_t i) { return builder_.CreateString(name_of(operators_[i])); });
    const auto metadata = list(module_.metadata.size(), [&](size_t i) {
      const auto key = builder_.CreateString(module_.metadata[i].first);
      return format::CreateProperty(builder_, key,
                                    builder_.CreateString(module_.metadata[i].second));
    });
    const std::vector<ShapeConstraint> needs = find_constraints(module_);
    const auto constraints = list(needs.size(), [&](size_t i) { return constraint(needs[i]); });
    const auto states =
        list(module_.states.size(), [&](size_t i) { return state(module_.states[i]); });
    const auto equal_axes = builder_.CreateVectorOfStructs(shared_axes(module_));
    const auto version = builder_.CreateString(PITH_VERSION);
    const auto options = builder_.CreateString(file.options);
    const format::Header blank;
    format::FinishModelBuffer(
        builder_,
        format::CreateModel(builder_, &blank, version, options, metadata, operators, inputs,
                            outputs, equal_axes, constants, subgraphs, constraints, states,
                            static_cast<uint8_t>(module_.math), module_.allows_infinity));
    fill_header();
    return std::as_bytes(std::span(builder_.GetBufferPointer(), builder_.GetSize()));
  }

 private:
  struct Pending {
    const Region* region;
    int depth;
  };

  template <class Make, class Item = std::invoke_result_t<Make, size_t>>
  Offset<flatbuffers::Vector<Item>> list(size_t count, const Make& make) {
    std::vector<Item> items;
    items.reserve(count);
    for (size_t i = 0; i < count; ++i) items.push_back(make(i));
    return builder_.CreateVector(items);
  }

  void fill_header() {
    const uint32_t graph_bytes = builder_.GetSize();
    const format::Header* header = format::GetModel(builder_.GetBufferPointer())->header();
    *const_cast<format::Header*>(header) = {
        version_, graph_bytes,
        format::aligned(graph_bytes) + weights_.bytes() + format::checksum_bytes};
  }

  Offset<flatbuffers::Vector<const format::ValueType*>> define(std::span<Value* const> values) {
    std::vector<format::ValueType> types;
    for (const Value* value : values) {
      numbers_[value->id()] = next_number_++;
      types.push_back(stored_type(value->element(), value->type.container));
    }
    return builder_.CreateVectorOfStructs(types);
  }

  Offset<flatbuffers::Vector<int32_t>> operands(const Node& node) {
    return list(node.inputs().size(), [&](size_t position) {
      const Value* value = node.optional_input(position);
      if (value == nullptr) return format::absent_operand;
      if (value->constant() != nullptr) {
        return format::constant_reference(static_cast<int32_t>(weights_.index_of(node, position)));
      }
      if (value->region() != node.parent()) {
        throw std::logic_error("a region to be written is not closed");
      }
      return numbers_[value->id()];
    });
  }

  Offset<format::Subgraph> subgraph(Pending pending) {
    if (pending.depth > limits::subgraph_depth) {
      throw Error(ErrorKind::unsupported, "subgraphs nest more than {} deep",
                  limits::subgraph_depth);
    }
    const Region& region = *pending.region;
    next_number_ = 0;
    const auto arguments = define(region.arguments());
    const std::vector<Node*> all = region.nodes();
    const auto nodes = list(region.fails() ? all.size() : all.size() - 1,
                            [&](size_t i) { return node(*all[i], pending.depth); });
    const auto results = operands(*region.last());
    return format::CreateSubgraph(builder_, arguments, nodes, results);
  }

  uint16_t operator_index(Op op) {
    if (op == Op::loop) throw std::logic_error("a loop to be written is not closed");
    const auto index = std::ranges::find(operators_, op) - operators_.begin();
    if (index == std::ssize(operators_)) operators_.push_back(op);
    return static_cast<uint16_t>(index);
  }

  Offset<format::Node> node(const Node& source, int depth) {
    const auto references = operands(source);
    const auto results = define(source.outputs());
    const std::span given(source.attributes().begin(), source.attributes().end());
    const auto attributes =
        given.empty() ? 0 : list(given.size(), [&](size_t i) { return attribute(given[i]); });
    const auto claim = [&](size_t i) {
      pending_.push_back({&source.region(i), depth + 1});
      return static_cast<uint32_t>(pending_.size() - 1);
    };
    const auto subgraphs = source.regions().empty() ? 0 : list(source.regions().size(), claim);
    const auto origin =
        source.origins.empty() ? 0 : builder_.CreateSharedString(label_of(source.origins[0]));
    return format::CreateNode(builder_, operator_index(source.op()), references, results,
                              attributes, subgraphs, origin);
  }

  Offset<format::Integer> stored(int64_t value) { return format::CreateInteger(builder_, value); }
  Offset<format::Real> stored(float value) {
    // The builder takes -0 for the default, and would leave it out.
    builder_.ForceDefaults(true);
    const auto real = format::CreateReal(builder_, value);
    builder_.ForceDefaults(false);
    return real;
  }
  Offset<format::Integers> stored(const std::vector<int64_t>& values) {
    return format::CreateIntegersDirect(builder_, &values);
  }
  Offset<format::Reals> stored(const std::vector<float>& values) {
    return format::CreateRealsDirect(builder_, &values);
  }
  Offset<format::Text> stored(const std::string& text) {
    return format::CreateText(builder_, builder_.CreateString(text));
  }

  Offset<format::Attribute> attribute(const Attribute& source) {
    const auto name = builder_.CreateSharedString(source.name.data(), source.name.size());
    const auto finish = [&]<class Kind>(Offset<Kind> value) {
      return format::CreateAttribute(builder_, name, format::AttributeValueTraits<Kind>::enum_value,
                                     value.Union());
    };
    return std::visit([&](const auto& value) { return finish(stored(value)); }, source.value);
  }

  Offset<format::Constant> constant(const WeightTable::Entry& entry) {
    const format::ValueType type = stored_type(entry.constant.element());
    const Shape& sizes = entry.constant.shape();
    const auto shape = builder_.CreateVector(sizes.data(), sizes.size());
    const auto encoded = entry.panels ? encoding(*entry.panels, entry.offset) : 0;
    return format::CreateConstant(builder_, &type, shape, entry.offset, encoded);
  }

  Offset<format::Encoding> encoding(const Panels& panels, uint64_t start) {
    const Encoding& source = panels.encoding();
    const auto storage = static_cast<uint8_t>(source.storage);
    version_ = std::max(version_, panels.version());
    if (is_real(source.storage)) return format::CreateEncoding(builder_, storage);
    const auto place = [&](std::optional<uint64_t> offset) {
      return offset ? flatbuffers::Optional<uint64_t>(start + *offset) : flatbuffers::nullopt;
    };
    const auto& [scales, minimums, zero_points, row_scales, levels] = panels.offsets();
    return format::CreateEncoding(
        builder_, storage, source.block, static_cast<uint8_t>(source.parameter_type), place(scales),
        place(minimums), place(zero_points), source.high_bits, place(levels), place(row_scales));
  }

  Offset<format::Dimension> dimension(Size size, const SizeRange* range) {
    const std::string_view text = hinted_name(size);
    const auto name = text.empty() ? 0 : builder_.CreateSharedString(text.data(), text.size());
    if (range == nullptr)
      return format::CreateDimension(builder_, size.constant().value_or(-1), name);
    return format::CreateDimension(builder_, -1, name, range->least, range->most);
  }

  Offset<format::Labels> stored(const Labels& labels) {
    const auto texts = list(labels.texts.size(), [&](size_t i) {
      return format::CreateText(builder_, builder_.CreateSharedString(labels.texts[i]));
    });
    return format::CreateLabels(builder_, static_cast<uint8_t>(labels.kind), texts);
  }

  Offset<format::Port> port(const Module::Input& source, const Type& shown, const Labels* labels) {
    const auto name = builder_.CreateString(source.name);
    const format::ValueType type = stored_type(shown.element, shown.container);
    const auto axis = [&](size_t i) {
      const auto range = source.ranges.find(i);
      return dimension(shown.size(i), range != source.ranges.end() ? &range->second : nullptr);
    };
    const auto shape = shown.ranked() ? list(shown.rank(), axis) : 0;
    flatbuffers::Optional<uint32_t> default_constant;
    if (source.default_value) default_constant = weights_.index_of_plain(*source.default_value);
    const auto meanings = labels != nullptr ? stored(*labels) : 0;
    return format::CreatePort(builder_, name, &type, shape, default_constant, meanings);
  }

  Offset<format::Demand> constraint(const ShapeConstraint& source) {
    const auto program = builder_.CreateVector(source.program);
    return format::CreateDemand(builder_, program,
                                builder_.CreateSharedString(label_of(source.origin)));
  }

  Offset<format::State> state(const Module::State& source) {
    const auto shape = builder_.CreateVector(*program_over_inputs(module_, source.initial_shape));
    const int32_t axis = source.growing_axis ? static_cast<int32_t>(*source.growing_axis) : -1;
    const ElementType narrow =
        source.port_element ? module_.body().argument(source.input).element() : ElementType::none;
    if (source.port_element || source.window > 0) version_ = std::max<uint32_t>(version_, 2);
    return format::CreateState(builder_, source.input, source.output, axis, shape,
                               source.ignores_empty, static_cast<uint8_t>(narrow), source.window);
  }

  const Module& module_;
  WeightTable& weights_;
  flatbuffers::FlatBufferBuilder builder_;
  std::vector<Op> operators_;
  /// The subgraphs in the file's order, as far as they have been met.
  std::vector<Pending> pending_;
  /// Each value's number within its subgraph, indexed by its id.
  std::vector<int32_t> numbers_;
  int32_t next_number_ = 0;
  /// The oldest format version that has all that the file uses.
  uint32_t version_ = 1;
};

/// Ends a stream of bytes with their checksum, and has a second thread sum and deliver them. Its
/// members throw what the sink threw.
class ChecksummedStream {
 public:
  explicit ChecksummedStream(ByteSink sink) : sink_(sink) { XXH64_reset(&state_, 0); }

  void write(std::span<const std::byte> bytes) {
    while (filling_.size() + bytes.size() >= piece_bytes) {
      const auto head = bytes.first(piece_bytes - filling_.size());
      bytes = bytes.subspan(head.size());
      filling_.insert(filling_.end(), head.begin(), head.end());
      wait();
      filling_.swap(leaving_);
      filling_.clear();
      delivery_ = std::async([this] {
        XXH64_update(&state_, leaving_.data(), leaving_.size());
        sink_(leaving_);
      });
    }
    filling_.insert(filling_.end(), bytes.begin(), bytes.end());
  }

  void finish() {
    wait();
    XXH64_update(&state_, filling_.data(), filling_.size());
    const uint64_t checksum = XXH64_digest(&state_);
    const auto trailer = std::as_bytes(std::span(&checksum, 1));
    filling_.insert(filling_.end(), trailer.begin(), trailer.end());
    sink_(filling_);
  }

 private:
  /// A piece takes far longer to deliver than a thread does to start, and fits a core's cache.
  static constexpr size_t piece_bytes = size_t{1} << 20;

  void wait() {
    if (delivery_.valid()) delivery_.get();
  }

  ByteSink sink_;
  XXH64_state_t state_;
  std::vector<std::byte> filling_;
  std::vector<std::byte> leaving_;
  /// It comes last, so that it is waited for while the rest is still there.
  std::future<void> delivery_;
};

/// A file whose size is known before any weight is read.
class LaidOutFile {
 public:
  LaidOutFile(const Module& closed, const FileInfo& info)
      : weights_(closed), writer_(closed, weights_), graph_(writer_.write(info)) {}

  uint64_t bytes() const {
    return format::aligned(graph_.size()) + weights_.bytes() + sizeof(XXH64_hash_t);
  }

  /// The sink runs on another thread, while `progress` runs on this one.
  void stream(ByteSink sink, const WriteProgress& progress) const {
    ChecksummedStream stream(sink);
    stream.write(graph_);
    stream.write(std::vector<std::byte>(format::aligned(graph_.size()) - graph_.size()));
    uint64_t written = 0;
    weights_.stream([&](std::span<const std::byte> bytes) {
      stream.write(bytes);
      written += bytes.size();
      if (progress) progress(written, weights_.bytes());
    });
    stream.finish();
  }

 private:
  WeightTable weights_;
  GraphWriter writer_;
  std::span<const std::byte> graph_;
};

}  // namespace

void write_pith(const Module& closed, const FileInfo& info, ByteSink sink,
                const WriteProgress& progress) {
  LaidOutFile(closed, info).stream(sink, progress);
}

uint64_t size_of_pith(const Module& closed, const FileInfo& info) {
  return LaidOutFile(closed, info).bytes();
}

std::vector<std::byte> write_pith(const Module& closed, const FileInfo& info) {
  const LaidOutFile layout(closed, info);
  std::vector<std::byte> file;
  // A vector that grew, or the source's pages, would hold the weights a second time.
  file.reserve(layout.bytes());
  constexpr uint64_t bytes_between_releases = uint64_t{16} << 20;
  uint64_t released = 0;
  layout.stream(
      [&](std::span<const std::byte> bytes) {
        file.insert(file.end(), bytes.begin(), bytes.end());
      },
      [&](uint64_t done, uint64_t total) {
        const bool ends_large_file = released > 0 && done == total;
        if (done - released < bytes_between_releases && !ends_large_file) return;
        release_mapped_pages();
        released = done;
      });
  return file;
}

}  // namespace pith
