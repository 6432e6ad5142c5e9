#include "converter/weights/compress.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <unordered_map>

#include "converter/ports/names.h"
#include "converter/weights/panels.h"
#include "converter/weights/roundings.h"
#include "converter/weights/uses.h"
#include "optimizer/errors/error.h"
#include "optimizer/ir/builder.h"
#include "optimizer/ir/quantization.h"
#include "runtime_stub/simd/integer_operands.h"

namespace pith {
namespace {

/// In a smaller tensor or a shorter row, the scales would take most of what integers save.
constexpr int64_t fewest_quantized = 1024;
constexpr int64_t shortest_quantized_row = 32;

Precision suited_to(const Shape& shape, Precision wanted) {
  const int64_t count = element_count(shape);
  if (wanted.is_integer() &&
      (count < fewest_quantized || count / shape[0] < shortest_quantized_row)) {
    wanted = precisions::f16;
  }
  return wanted == precisions::f16 && count < fewest_halved ? precisions::f32 : wanted;
}

bool has_half_products(const Module& module) {
  bool found = false;
  walk(module.body(), [&](const Node& node) { found |= node.has(trait::half_product); });
  return found;
}

/// A table that other operators read as it is gains nothing from a second, narrower copy.
bool is_weight(const Node& node, size_t operand) {
  if (!accepts_panels(node, operand)) return false;
  const Value& value = node.input(operand);
  if (value.constant()->quantization() != nullptr) return false;
  return wants_panels(node, operand) || std::ranges::all_of(value.uses(), [](const Use& use) {
           return accepts_panels(*use.user, use.operand);
         });
}

void give_names(std::vector<WeightTensor>& tensors) {
  std::set<std::string> taken;
  for (WeightTensor& tensor : tensors) {
    for (const auto& [user, operand] : tensor.uses) {
      tensor.aliases.push_back(user->input(operand).name);
      tensor.aliases.insert(tensor.aliases.end(), user->origins.begin(), user->origins.end());
    }
    std::erase(tensor.aliases, "");
    std::string stem = tensor.aliases.empty() ? "weights" : tensor.aliases.front();
    // A name must be able to stand on a line of a quantization config.
    std::ranges::replace_if(stem, [](unsigned char c) { return c <= ' ' || c == '#'; }, '_');
    tensor.name = stem;
    for (int copy = 2; !taken.insert(tensor.name).second; ++copy) {
      tensor.name = fmt::format("{}~{}", stem, copy);
    }
  }
}

/// A convolution over a picture's own few channels gains the least, and loses the most.
constexpr int64_t fewest_channels = 8;

bool suits_integer_kernels(const Node& node) {
  if (suits_blockwise_kernels(node)) return true;
  if (node.op() != Op::dense && node.op() != Op::conv) return false;
  const Constant* weights = node.input(1).constant();
  if (weights == nullptr || !has_bytes_per_channel(*weights)) return false;
  return node.op() == Op::dense ||
         (node.attributes().integer("groups") <= 1 && weights->shape().back() >= fewest_channels);
}

/// Makes each product that has an integer kernel quantize its input as it runs. Throws a usage
/// error if there is none.
void quantize_activations(Module& module) {
  bool found = false;
  walk(module.body(), [&](Node& product) {
    found |= product.op() == Op::quantized_dense || product.op() == Op::quantized_conv ||
             product.op() == Op::blockwise_dense;
    if (!suits_integer_kernels(product)) return;
    found = true;
    make_dynamic(product);
  });
  if (!found) throw no_integer_products();
}

/// Returns nothing unless one of the products reads the tensor.
std::optional<Quantizer> quantizer_for(const WeightTensor& tensor,
                                       const IntegerProducts& products) {
  std::optional<Quantizer> quantizer;
  for (const Use use : tensor.uses) {
    const auto product = products.find(use.user);
    if (product == products.end()) continue;
    if (!quantizer) quantizer = {precisions::int8, false, tensor.is_read_by({Op::conv})};
    const WeightDemands& demands = product->second;
    if (tensor.uses.size() == 1) quantizer->directions = demands.directions;
    if (demands.least_scales.empty()) continue;
    quantizer->symmetric = true;
    std::vector<float>& least = quantizer->least_scales;
    least.resize(demands.least_scales.size());
    std::ranges::transform(demands.least_scales, least, least.begin(), std::ranges::max);
  }
  return quantizer;
}

/// Returns the precision that a tensor gets where `wanted` is asked of a whole model.
Precision usual_precision(const WeightTensor& tensor, Precision wanted, bool integer_activations) {
  const Precision suited = tensor.suited(wanted);
  // An embedding that is also the output layer puts its errors straight into the logits.
  const bool is_tied =
      tensor.is_read_by({Op::gather}) && tensor.is_read_by({Op::dense, Op::half_dense});
  if (!is_tied || suited.bits >= 6) return suited;
  if (suited.coding != Precision::Coding::affine) return precisions::int6;
  return integer_activations ? precisions::sym8 : precisions::int8;
}

}  // namespace

bool WeightOptions::is_lossy() const {
  return precision != precisions::f32 || integer_activations ||
         std::ranges::any_of(named,
                             [](const auto& each) { return each.second != precisions::f32; });
}

Narrowing WeightOptions::narrowing(const Shape& shape) const {
  // A tensor has no name yet, and a quantization config must meet the graph it was chosen from.
  if (automatic || !named.empty()) return Narrowing::to_halves;
  const Precision suited = suited_to(shape, precision);
  if (suited == precisions::f32) return Narrowing::none;
  const bool has_float_ranges = suited.bits == 8 || suited.coding != Precision::Coding::affine;
  return has_float_ranges ? Narrowing::to_integers : Narrowing::to_halves;
}

Precision WeightTensor::suited(Precision wanted) const {
  wanted = suited_to(values.shape(), wanted);
  const auto sums_halves = [](const Use& use) { return use.user->has(trait::half_product); };
  if (wanted == precisions::f32 && std::ranges::any_of(uses, sums_halves)) return precisions::f16;
  return wanted;
}

Quantizer WeightTensor::quantizer(Precision precision, bool symmetric) const {
  // Blocks of nibbles lose much without offsets, and any format can add those beside the product.
  const bool needs_offsets = precision.bits < 8 && precision.block != 0;
  return {precision, symmetric && !needs_offsets, is_read_by({Op::conv, Op::half_conv})};
}

bool WeightTensor::is_read_by(std::initializer_list<Op> ops) const {
  return std::ranges::any_of(
      uses, [&](const Use& use) { return std::ranges::count(ops, use.user->op()) > 0; });
}

bool WeightTensor::is_blockwise_at(Precision precision) const {
  if (!precision.is_integer() || !is_read_by({Op::dense})) return false;
  const bool is_whole_row = precision.block == 0 || precision.block >= values.shape().back();
  return is_whole_row ? precision.bits < 8 : precision.block % runtime::blockwise_grain == 0;
}

void WeightTensor::replace_with(const Constant& narrowed) const {
  const Node& first = *uses.front().user;
  Value& value = first.module().constant(narrowed);
  value.name = first.input(uses.front().operand).name;
  for (const auto& [user, operand] : uses) user->set_input(operand, &value);
}

std::vector<WeightTensor> find_weights(const Module& module) {
  std::vector<WeightTensor> tensors;
  std::unordered_multimap<uint64_t, size_t> by_hash;
  const auto tensor_of = [&](const Constant& values) -> WeightTensor& {
    const uint64_t hash = values.hash();
    for (auto [match, end] = by_hash.equal_range(hash); match != end; ++match) {
      if (tensors[match->second].values == values) return tensors[match->second];
    }
    by_hash.emplace(hash, tensors.size());
    return tensors.emplace_back(WeightTensor{.values = values});
  };
  walk(module.body(), [&](Node& node) {
    for (size_t operand = 0; operand < node.inputs().size(); ++operand) {
      if (!is_weight(node, operand)) continue;
      tensor_of(*node.input(operand).constant()).uses.push_back({&node, operand});
    }
  });
  give_names(tensors);
  return tensors;
}

std::vector<std::optional<Precision>> named_precisions(std::span<const WeightTensor> tensors,
                                                       const WeightOptions& options) {
  std::vector<std::optional<Precision>> chosen(tensors.size());
  std::vector<size_t> strength(tensors.size());
  for (const auto& [pattern, precision] : options.named) {
    const auto fits = [&](const std::string& name) { return matches(pattern, name); };
    bool found = false;
    for (size_t i = 0; i < tensors.size(); ++i) {
      if (!fits(tensors[i].name) && std::ranges::none_of(tensors[i].aliases, fits)) continue;
      found = true;
      const size_t own = pattern == tensors[i].name ? SIZE_MAX : pattern.size();
      if (own <= strength[i]) continue;
      strength[i] = own;
      chosen[i] = precision;
    }
    if (!found) {
      throw Error(ErrorKind::usage,
                  "no float weight tensor is named '{}'; `pith inspect MODEL.onnx --weights int8` "
                  "lists them",
                  pattern);
    }
  }
  return chosen;
}

Error no_integer_products() {
  return {ErrorKind::usage,
          "--activations int8 needs products whose weights have 8 bits per channel, as --weights "
          "int8 makes them, or dense layers with other integer weights"};
}

bool suits_blockwise_kernels(const Node& node) {
  const Constant* weights = node.op() == Op::dense ? node.input(1).constant() : nullptr;
  return weights != nullptr && has_integer_blocks(*weights);
}

void make_dynamic(Node& product) {
  Builder builder(product);
  builder.folding = false;
  const Op op = product.op() == Op::conv                           ? Op::quantized_conv
                : has_integer_blocks(*product.input(1).constant()) ? Op::blockwise_dense
                                                                   : Op::quantized_dense;
  Value& result = builder.emit(op, product.inputs(), product.attributes());
  result.name = product.output().name;
  result.type = product.output().type;
  product.output().replace_uses_with(result);
  product.erase();
}

std::vector<WeightTask> weight_tasks(const Module& module, const WeightOptions& options,
                                     const Gathers& embeddings, const IntegerProducts& integers) {
  std::vector<WeightTensor> tensors = find_weights(module);
  const std::vector<std::optional<Precision>> named = named_precisions(tensors, options);
  std::vector<WeightTask> tasks;
  for (size_t i = 0; i < tensors.size(); ++i) {
    WeightTensor& tensor = tensors[i];
    const bool is_embedding = std::ranges::all_of(
        tensor.uses, [&](const Use& use) { return embeddings.contains(use.user); });
    const Precision wanted =
        is_embedding && options.precision == precisions::f32 ? precisions::f16 : options.precision;
    const Precision precision =
        named[i].value_or(usual_precision(tensor, wanted, options.integer_activations));
    Quantizer quantizer =
        quantizer_for(tensor, integers).value_or(tensor.quantizer(precision, options.symmetric));
    const bool is_corrected = std::ranges::all_of(
        tensor.uses, [&](const Use& use) { return integers.contains(use.user); });
    tasks.push_back({std::move(tensor), std::move(quantizer), is_corrected});
  }
  return tasks;
}

std::vector<WeightReport> compress_weights(Module& module, const WeightOptions& options,
                                           const Gathers& embeddings,
                                           const IntegerProducts& integers) {
  if (options.automatic) {
    throw Error(ErrorKind::usage,
                "only `pith convert` takes --weights auto; save its choice with --save-plan, and "
                "give that here with --plan");
  }
  if (!options.is_lossy() && options.named.empty() && integers.empty() &&
      !has_half_products(module))
    return {};
  std::vector<WeightReport> reports;
  for (const auto& [tensor, quantizer, is_corrected] :
       weight_tasks(module, options, embeddings, integers)) {
    const std::optional<Constant> chosen =
        options.roundings ? options.roundings->find(tensor.values, quantizer) : std::nullopt;
    auto [values, precision, note] =
        chosen ? Quantizer::Result{*chosen, quantizer.precision} : quantizer(tensor.values);
    if (precision != precisions::f32) tensor.replace_with(values);
    const std::vector<std::string_view>& origins = tensor.uses.front().user->origins;
    reports.push_back({tensor.name, std::string(origins.empty() ? "" : origins.front()),
                       values.shape(), precision, std::move(note), chosen.has_value()});
  }
  if (options.integer_activations) quantize_activations(module);
  return reports;
}

}  // namespace pith
