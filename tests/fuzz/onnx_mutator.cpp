// Most changes to a protobuf's bytes only break its framing. These change one field of a model, and
// so reach the importers.
#include <onnx/onnx_pb.h>

#include <limits>
#include <random>
#include <vector>

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" size_t LLVMFuzzerMutate(char* data, size_t size, size_t capacity);

namespace {

using google::protobuf::RepeatedField;
using google::protobuf::RepeatedPtrField;

class Mutator {
 public:
  explicit Mutator(unsigned seed) : random_(seed) {}

  void change(onnx::ModelProto& model) {
    if (one_in(12) && model.opset_import_size() > 0) {
      pick(*model.mutable_opset_import()).set_version(below(30));
    } else if (one_in(3) && model.functions_size() > 0) {
      change(*pick(*model.mutable_functions()).mutable_node());
    } else {
      change(*model.mutable_graph());
    }
  }

 private:
  int below(int end) { return static_cast<int>(random_() % end); }
  bool one_in(int chances) { return below(chances) == 0; }
  template <class List>
  auto pick(List& list) -> decltype(list[0]) {
    return list[below(static_cast<int>(std::size(list)))];
  }

  void change(int64_t& number) {
    constexpr int64_t edges[] = {16,        17,        1000,      65536,     INT32_MAX, INT32_MIN,
                                 1LL << 32, 1LL << 40, 1LL << 62, INT64_MAX, INT64_MIN};
    number = one_in(3) ? pick(edges) : below(12) - 4;
  }

  void change(float& number) {
    using Limits = std::numeric_limits<float>;
    constexpr float edges[] = {
        0, -1, 0.5, 3, 1e10, -1e30, 1e-30, Limits::infinity(), Limits::quiet_NaN()};
    number = pick(edges);
  }

  void change(std::string& text) {
    const size_t size = text.size();
    text.resize(size + 8);
    text.resize(LLVMFuzzerMutate(text.data(), size, text.size()));
  }

  template <class Number>
  void change(RepeatedField<Number>& numbers) {
    if (!numbers.empty() && one_in(5)) return numbers.RemoveLast();
    if (numbers.empty() || one_in(5)) return numbers.Add(below(3));
    change(pick(numbers));
  }

  /// Drops, repeats, swaps or changes an item.
  template <class Item>
  void change(RepeatedPtrField<Item>& items) {
    if (items.empty()) return;
    switch (below(12)) {
      case 0: return items.DeleteSubrange(below(items.size()), 1);
      case 1: return items.Add(Item(pick(items)));
      case 2: return items.SwapElements(below(items.size()), below(items.size()));
      default: return change(pick(items));
    }
  }

  void change(onnx::TensorProto& tensor) {
    if (one_in(8)) return tensor.set_data_type(below(28));
    if (one_in(8)) return change(*tensor.mutable_dims());
    if (tensor.external_data_size() > 0) {
      return change(*pick(*tensor.mutable_external_data()).mutable_value());
    }
    if (tensor.has_raw_data()) return change(*tensor.mutable_raw_data());
    if (tensor.float_data_size() > 0) return change(pick(*tensor.mutable_float_data()));
    auto& integers = *tensor.mutable_int64_data();
    const bool vector = tensor.dims_size() == 1 && tensor.dims(0) == integers.size();
    change(integers);
    if (vector) tensor.set_dims(0, integers.size());
  }

  void change(onnx::TensorShapeProto::Dimension& dimension) {
    if (one_in(3)) return dimension.set_dim_param(one_in(2) ? "m" : "n");
    int64_t size = 0;
    change(size);
    dimension.set_dim_value(size);
  }

  void change(onnx::ValueInfoProto& value) {
    onnx::TypeProto::Tensor& tensor = *value.mutable_type()->mutable_tensor_type();
    if (one_in(5)) return tensor.set_elem_type(below(28));
    if (one_in(8)) return tensor.clear_shape();
    if (one_in(8)) return change(*tensor.mutable_shape()->add_dim());
    change(*tensor.mutable_shape()->mutable_dim());
  }

  void change(onnx::AttributeProto& attribute) {
    int64_t integer = 0;
    float real = 0;
    change(integer);
    change(real);
    if (one_in(20)) return attribute.set_type(onnx::AttributeProto::AttributeType(below(15)));
    if (attribute.has_i()) return attribute.set_i(integer);
    if (attribute.has_f()) return attribute.set_f(real);
    if (attribute.has_s()) return change(*attribute.mutable_s());
    if (attribute.has_t()) return change(*attribute.mutable_t());
    if (attribute.has_g()) return change(*attribute.mutable_g());
    if (attribute.floats_size() > 0) return change(*attribute.mutable_floats());
    if (attribute.strings_size() > 0) return change(*attribute.mutable_strings());
    change(*attribute.mutable_ints());
  }

  void change(onnx::NodeProto& node) {
    if (node.attribute_size() > 0 && !one_in(4)) return change(*node.mutable_attribute());
    RepeatedPtrField<std::string>& names =
        one_in(4) ? *node.mutable_output() : *node.mutable_input();
    if (names.empty() || one_in(3)) return change(names);
    pick(names) = pick(names_);
  }

  void change(onnx::GraphProto& graph) {
    for (const auto& input : graph.input()) names_.push_back(input.name());
    for (const auto& tensor : graph.initializer()) names_.push_back(tensor.name());
    for (const auto& node : graph.node()) {
      names_.insert(names_.end(), node.output().begin(), node.output().end());
    }
    if (one_in(20)) return change(*graph.mutable_output());
    if (graph.initializer_size() > 0 && one_in(3)) return change(*graph.mutable_initializer());
    if (graph.input_size() > 0 && one_in(3)) return change(*graph.mutable_input());
    change(*graph.mutable_node());
  }

  std::mt19937 random_;
  /// Those in scope, and the empty one.
  std::vector<std::string> names_ = {""};
};

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" size_t LLVMFuzzerCustomMutator(char* data, size_t size, size_t capacity, unsigned seed) {
  onnx::ModelProto model;
  if (seed % 8 != 0 && model.ParseFromString({data, size})) {
    Mutator(seed).change(model);
    const std::string bytes = model.SerializeAsString();
    if (bytes.size() <= capacity) return bytes.copy(data, bytes.size());
  }
  return LLVMFuzzerMutate(data, size, capacity);
}
