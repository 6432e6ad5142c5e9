#include "converter/onnx/model_inputs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "converter/onnx/declared_type.h"
#include "converter/onnx/value_override.h"
#include "optimizer/rules/axes.h"

namespace pith {
namespace {

using Inputs = std::vector<const onnx::ValueInfoProto*>;

struct Initializer {
  const onnx::TensorProto* dense = nullptr;
  const onnx::SparseTensorProto* sparse = nullptr;
};

std::unordered_map<std::string_view, Initializer> initializers_of(const onnx::GraphProto& graph) {
  std::unordered_map<std::string_view, Initializer> initializers;
  for (const auto& tensor : graph.initializer()) initializers[tensor.name()].dense = &tensor;
  for (const auto& tensor : graph.sparse_initializer()) {
    initializers[tensor.values().name()].sparse = &tensor;
  }
  return initializers;
}

void check_input_exists(const Inputs& inputs, std::string_view name) {
  if (std::ranges::any_of(inputs, [&](auto* input) { return input->name() == name; })) return;
  std::vector<std::string> listed;
  for (const auto* input : inputs) listed.push_back(input->name() + ": " + describe(input->type()));
  if (listed.empty()) listed = {"none"};
  throw Error(ErrorKind::usage, "the model has no input {:?}. It has {}", name,
              fmt::join(listed, ", "));
}

void override_shape(std::string_view name, const std::vector<int64_t>& given, Type& type,
                    SizeAlgebra& sizes) {
  if (given.size() > limits::rank || (type.ranked() && type.rank() != given.size()) ||
      std::ranges::any_of(given, [](int64_t size) { return size < -1; })) {
    throw Error(ErrorKind::usage, "the input {:?} is {}, and cannot have the shape {}", name,
                to_string(type), to_string(given));
  }
  std::vector<Size> shape;
  for (size_t axis = 0; axis < given.size(); ++axis) {
    if (given[axis] >= 0) {
      shape.emplace_back(given[axis]);
    } else {
      shape.push_back(type.ranked() ? (*type.shape)[axis] : sizes.dimension());
    }
  }
  type.shape = std::move(shape);
}

Type overridden_type(const std::string& name, Type type, const ImportOptions& options,
                     SizeAlgebra& sizes) {
  for (size_t axis = 0; type.ranked() && axis < type.rank(); ++axis) {
    Size& size = (*type.shape)[axis];
    const auto given = options.dimensions.find(std::string(name_of(size)));
    if (given != options.dimensions.end()) size = given->second;
  }
  if (const auto given = options.shapes.find(name); given != options.shapes.end()) {
    override_shape(name, given->second, type, sizes);
  }
  Shape smallest;
  for (size_t axis = 0; type.ranked() && axis < type.rank(); ++axis) {
    smallest.push_back((*type.shape)[axis].constant().value_or(1));
  }
  if (!is_within_limits(type.element, smallest)) {
    throw Error(ErrorKind::usage, "as {}, the input {:?} is beyond the limit of 2^40 bytes",
                to_string(type), name);
  }
  return type;
}

std::map<size_t, SizeRange> ranges_of(const std::string& name, const Type& type,
                                      const ImportOptions& options) {
  const auto own = options.axis_ranges.find(name);
  auto ranges = own != options.axis_ranges.end() ? own->second : std::map<size_t, SizeRange>();
  for (size_t axis = 0; type.ranked() && axis < type.rank(); ++axis) {
    const auto named = options.ranges.find(std::string(name_of(type.size(axis))));
    if (named != options.ranges.end() && type.is_tensor()) ranges.emplace(axis, named->second);
    if (ranges.contains(axis) && (type.size(axis).is_constant() || !type.is_tensor())) {
      throw Error(ErrorKind::usage, "the input {:?} is {}, and its axis {} cannot have a range",
                  name, to_string(type), axis);
    }
  }
  return ranges;
}

/// Returns where in a pixel each of the model's channels is.
std::vector<int64_t> channel_places(const ImageOptions& image) {
  const std::string usual = image.pixels == "y" ? "y" : "rgb";
  std::vector<int64_t> places;
  for (const char letter : image.channels.empty() ? usual : image.channels) {
    if (std::ranges::count(image.pixels, letter) != 1) {
      throw Error(ErrorKind::usage, "the pixels '{}' need one byte for the channel '{}'",
                  image.pixels, letter);
    }
    places.push_back(static_cast<int64_t>(image.pixels.find(letter)));
  }
  return places;
}

/// Returns the permutation from the model's axes to those of the pixels.
Permutation interleaving(const std::string& name, const Type& type, int64_t channels) {
  const bool is_image =
      type.is_tensor() && is_real(type.element) && (type.has_rank(3) || type.has_rank(4));
  if (!is_image || (type.size(-3) != channels && type.size(-1) != channels)) {
    throw Error(ErrorKind::usage,
                "--image needs floats with {} channels, before or after the height and the width, "
                "and {:?} is {}. --shape can set the channels",
                channels, name, to_string(type));
  }
  Permutation order = identity_permutation(type.rank());
  if (type.size(-3) == channels) std::rotate(order.end() - 3, order.end() - 2, order.end());
  return order;
}

Value& for_each_channel(Builder& builder, Op op, Value& x, const std::vector<float>& numbers) {
  if (numbers.empty()) return x;
  if (numbers.size() != 1 && x.type.size(-1) != std::ssize(numbers)) {
    throw Error(ErrorKind::usage, "--{} gives {} numbers for {} channels",
                op == Op::sub ? "mean" : "scale", numbers.size(), to_string(x.type.size(-1)));
  }
  return builder.emit(op, {x, builder.constant(Constant::of({std::ssize(numbers)}, numbers))});
}

/// Adds an input u8[..., height, width, bytes], and returns the value of the type `wanted` that is
/// worked out from it. The axes of `input.ranges` are those of `wanted`.
Value& add_image_input(Module& module, Module::Input input, const Type& wanted,
                       const ImageOptions& image) {
  const std::vector<int64_t> places = channel_places(image);
  const Permutation order = interleaving(input.name, wanted, std::ssize(places));
  Type type = {ElementType::u8, permuted(*wanted.shape, order)};
  type.shape->back() = std::ssize(image.pixels);
  for (const auto& [axis, range] : std::exchange(input.ranges, {})) {
    input.ranges[inverse(order)[axis]] = range;
  }
  input.default_value.reset();

  Builder builder(module.body());
  builder.origins = {module.intern(fmt::format("the pixels of {:?}", input.name))};
  Value* x = &module.add_input(input, type);
  x->name = input.name;
  if (places != identity_permutation(image.pixels.size())) {
    x = &builder.emit(Op::gather, {x, builder.integers(places)}, {{"axis", int64_t{-1}}});
  }
  x = &for_each_channel(builder, Op::sub, builder.cast(*x, ElementType::f32), image.mean);
  x = &for_each_channel(builder, Op::mul, *x, image.scale);
  return builder.transpose(builder.cast(*x, wanted.element), inverse(order));
}

/// Gives the input's axis the size of the first that it must equal.
void share_size(const std::string& name, Type& type, const Module& module,
                const ImportOptions& options) {
  const auto own = options.equal_axes.find(name);
  if (own == options.equal_axes.end()) return;
  for (const Value* earlier : module.body().arguments()) {
    const auto other = options.equal_axes.find(module.inputs[earlier->index()].name);
    if (other == options.equal_axes.end()) continue;
    (*type.shape)[own->second] = earlier->type.size(other->second);
    return;
  }
}

Value& import_input(ModelImport& model, Module& module, const onnx::ValueInfoProto& input,
                    std::optional<Constant> fallback) {
  const ImportOptions& options = model.options;
  const std::string& name = input.name();
  if (name.empty()) throw Error(ErrorKind::invalid, "an input has no name");
  const Type fallback_type =
      fallback ? Type::tensor(fallback->element(), fallback->shape()) : Type();
  const Type declared =
      fallback && !input.has_type() ? fallback_type : declared_type(input.type(), module.sizes());
  Type type = overridden_type(name, declared, options, module.sizes());
  if (const auto maker = options.made.find(name); maker != options.made.end()) {
    return maker->second(module, type);
  }
  if (const auto given = options.values.find(name); given != options.values.end()) {
    return module.constant(value_override(name, type, given->second));
  }
  if (fallback && options.freeze_defaults) return module.constant(*fallback);
  if (fallback && !compatible(declared, fallback_type)) {
    throw Error(ErrorKind::invalid, "it is declared as {}, but its default is {}",
                to_string(declared), to_string(fallback_type));
  }
  if (fallback && !compatible(type, fallback_type)) {
    model.diagnostics.warn(
        fmt::format("input {:?}", name),
        "its default does not have the shape that --shape gives, and is dropped");
    fallback.reset();
  }
  Module::Input port = {name, std::move(fallback), ranges_of(name, type, options)};
  share_size(name, type, module, options);
  const auto image = options.images.find(name);
  if (image == options.images.end()) return module.add_input(std::move(port), type);
  return add_image_input(module, std::move(port), type, image->second);
}

}  // namespace

void check_overrides(const Inputs& inputs, const ImportOptions& options) {
  for (const auto& [name, shape] : options.shapes) check_input_exists(inputs, name);
  for (const auto& [name, value] : options.values) check_input_exists(inputs, name);
  for (const auto& [name, image] : options.images) check_input_exists(inputs, name);
  if (options.dimensions.empty() && options.ranges.empty()) return;

  SizeAlgebra sizes;
  std::set<std::string> names;
  for (const auto* input : inputs) {
    const Type type = hinted_type(input->type(), sizes).value_or(Type());
    for (const Size size : type.shape.value_or(std::vector<Size>())) names.emplace(name_of(size));
  }
  names.erase("");
  const auto check_named = [&](const std::string& name) {
    if (names.contains(name)) return;
    throw Error(ErrorKind::usage, "no input has a size named {:?}. The named sizes are: {}", name,
                names.empty() ? "none" : fmt::to_string(fmt::join(names, ", ")));
  };
  for (const auto& [name, range] : options.ranges) check_named(name);
  for (const auto& [name, size] : options.dimensions) {
    check_named(name);
    if (size < 0) throw Error(ErrorKind::usage, "the size {:?} cannot be {}", name, size);
  }
}

Inputs true_inputs(const onnx::ModelProto& model) {
  Inputs inputs;
  for (const onnx::ValueInfoProto& input : model.graph().input()) inputs.push_back(&input);
  if (model.ir_version() <= onnx::IR_VERSION_2017_11_3) {
    const auto weights = initializers_of(model.graph());
    std::erase_if(inputs, [&](const auto* input) { return weights.contains(input->name()); });
  }
  return inputs;
}

void define_inputs(ModelImport& model, Module& module, ConverterScope& scope) {
  const onnx::GraphProto& graph = model.file.proto().graph();
  Inputs inputs = true_inputs(model.file.proto());
  std::ranges::stable_partition(
      inputs, [&](const auto* input) { return !model.options.made.contains(input->name()); });
  if (const auto frozen = graph.input_size() - std::ssize(inputs); frozen > 0) {
    model.diagnostics.warn(
        "IR version 3",
        fmt::format("{} of the inputs are initializers, and have become constants", frozen));
  }

  TensorReader& tensors = model.file.tensors();
  const auto initializers = initializers_of(graph);
  for (const onnx::ValueInfoProto* input : inputs) {
    if (scope.defines(input->name())) continue;
    Value* value = nullptr;
    try {
      std::optional<Constant> fallback;
      if (const auto found = initializers.find(input->name()); found != initializers.end()) {
        const auto [dense, sparse] = found->second;
        fallback = dense != nullptr ? tensors.read(*dense) : tensors.read(*sparse);
      }
      value = &import_input(model, module, *input, std::move(fallback));
      if (value->name.empty()) value->name = input->name();
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::usage) throw;
      model.diagnostics.report(fmt::format("input {:?}", input->name()), error);
    }
    scope.define(input->name(), {.value = value, .poisoned = value == nullptr});
  }
}

}  // namespace pith
