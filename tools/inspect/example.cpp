#include "tools/inspect/example.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "converter/pith/costs.h"
#include "optimizer/errors/suggestions.h"
#include "optimizer/ir/interface.h"
#include "runtime_stub/model/input_sizes.h"

namespace pith {
namespace {

using Port = runtime::LoadedModel::Port;

constexpr std::array<int64_t, 5> usual_numbers = {128, 256, 512, 32, 1};
constexpr size_t most_varied_sizes = 8;

/// All the axes that have one name, or one that has none.
struct OpenSize {
  void fix(int64_t number) {
    fixed = number;
    least.reset();
  }

  std::string name;
  std::vector<runtime::LoadedModel::InputAxis> axes;
  /// The first of several axes is most often a batch.
  bool is_batch = false;
  std::optional<int64_t> fixed;
  /// The least of its range, if it is fixed only as the most of that.
  std::optional<int64_t> least;
};

/// A number for each open size.
using Numbers = std::vector<int64_t>;

InputSizes overridden_shapes(const runtime::LoadedModel& model, const ImportOptions& overrides) {
  InputSizes sizes;
  for (const Port& input : model.inputs) sizes.push_back(input.sizes);
  std::vector<std::string_view> names;
  for (const Port& input : model.inputs) names.emplace_back(input.name);
  for (const auto& [name, shape] : overrides.shapes) {
    const size_t input = choose("input", name, names);
    if (!model.inputs[input].has_rank) sizes[input] = shape;
    const auto agree = [](int64_t a, int64_t b) { return a == b || a < 0 || b < 0; };
    if (shape.size() > limits::rank || !std::ranges::equal(sizes[input], shape, agree)) {
      throw Error(ErrorKind::usage, "the input '{}' is {}, and cannot have the shape {}", name,
                  runtime::describe(model.inputs[input]), to_string(shape));
    }
    std::ranges::transform(sizes[input], shape, sizes[input].begin(), std::ranges::max);
  }
  return sizes;
}

std::vector<OpenSize> open_sizes(const runtime::LoadedModel& model, const InputSizes& sizes,
                                 const ImportOptions& overrides) {
  std::vector<OpenSize> open;
  for (uint32_t input = 0; input < sizes.size(); ++input) {
    const Port& port = model.inputs[input];
    for (uint32_t axis = 0; axis < sizes[input].size(); ++axis) {
      if (port.has_rank && port.sizes[axis] != Port::unknown) continue;
      std::string name = port.has_rank ? port.size_names[axis] : "";
      if (name.empty()) name = fmt::format("{}[{}]", port.name, axis);
      auto size = std::ranges::find(open, name, &OpenSize::name);
      if (size == open.end()) size = open.insert(size, {name});
      size->axes.push_back({input, axis});
      size->is_batch |= axis == 0 && sizes[input].size() > 1;
      if (sizes[input][axis] != Port::unknown) {
        size->fix(sizes[input][axis]);
      } else if (port.has_rank && port.most_sizes[axis] >= 0) {
        size->fixed = port.most_sizes[axis];
        size->least = port.least_sizes[axis];
      }
    }
  }
  std::vector<std::string_view> names;
  for (const OpenSize& size : open) names.emplace_back(size.name);
  for (const auto& [name, number] : overrides.dimensions) {
    if (open.empty()) throw Error(ErrorKind::usage, "the model has no open size for --dim to set");
    open[choose("size", name, names)].fix(number);
  }
  return open;
}

/// Exporters name a size that is the sum of two others so: "past + new".
void settle_sums(const std::vector<OpenSize>& open, Numbers& numbers) {
  const auto place_of = [&](const std::string& name) -> size_t {
    return std::ranges::find(open, name, &OpenSize::name) - open.begin();
  };
  for (size_t i = 0; i < open.size(); ++i) {
    const size_t plus = open[i].name.find(" + ");
    if (open[i].fixed || plus == std::string::npos) continue;
    const size_t first = place_of(open[i].name.substr(0, plus));
    const size_t second = place_of(open[i].name.substr(plus + 3));
    if (std::max(first, second) == open.size()) continue;
    numbers[i] = std::min<int64_t>(numbers[first] + numbers[second], limits::tensor_bytes);
  }
}

/// Makes all sizes alike, and then makes one of them double, as a sum of two is, or 1. Those with
/// ranges are at their most, and then halfway, since a cache's range counts the new tokens too.
std::vector<Numbers> candidates(const std::vector<OpenSize>& open) {
  std::vector<Numbers> all;
  const auto add = [&](Numbers numbers) {
    settle_sums(open, numbers);
    if (std::ranges::count(all, numbers) == 0) all.push_back(numbers);
  };
  const auto add_around = [&](int64_t usual, bool is_halfway) {
    Numbers alike;
    for (const OpenSize& size : open) {
      alike.push_back(size.fixed.value_or(size.is_batch ? 1 : usual));
      if (is_halfway && size.least && !size.is_batch)
        alike.back() = (*size.least + *size.fixed) / 2;
    }
    add(alike);
    for (const int64_t other : {2 * usual, int64_t{1}}) {
      for (size_t i = 0; i < std::min(open.size(), most_varied_sizes); ++i) {
        Numbers varied = alike;
        if (!open[i].fixed && !open[i].is_batch) varied[i] = other;
        add(varied);
      }
    }
  };
  for (const bool is_halfway : {false, true}) {
    for (const int64_t usual : usual_numbers) add_around(usual, is_halfway);
  }
  return all;
}

bool meets_constraints(const runtime::LoadedModel& model, const InputSizes& sizes) {
  const std::vector<Shape> shapes(sizes.begin(), sizes.end());
  return std::ranges::all_of(model.constraints,
                             [&](const auto& one) { return is_met(one, shapes); });
}

/// Gives the model's own figures, unless its sizes were chosen for want of a range, or by the user.
StoredModel::Costs costs_of(const Model& model, const Module& example, size_t threads,
                            bool is_overridden) {
  StoredModel::Costs own = find_costs(model, threads);
  if (own.sizes_without_range.empty() && !is_overridden) return own;
  std::vector<Shape> shapes;
  for (size_t input = 0; input < example.inputs.size(); ++input) {
    const Type type = input_type(example, input);
    if (!type.is_tensor() || !type.fixed_shape()) return own;
    shapes.push_back(*type.fixed_shape());
  }
  StoredModel::Costs costs = find_costs(model, threads, shapes);
  costs.sizes_without_range = own.sizes_without_range;
  return costs;
}

}  // namespace

Example choose_example(const Model& model, size_t threads, const ImportOptions& overrides) {
  InputSizes sizes = overridden_shapes(*model.get(), overrides);
  const std::vector<OpenSize> open = open_sizes(*model.get(), sizes, overrides);
  Example best;
  int64_t most_known = -1;
  for (const Numbers& numbers : candidates(open)) {
    Example example;
    for (size_t i = 0; i < open.size(); ++i) {
      example.choices.push_back(fmt::format("{}={}", open[i].name, numbers[i]));
      for (const auto [input, axis] : open[i].axes) sizes[input][axis] = numbers[i];
    }
    example.graph = read_graph(model, sizes);
    const bool runs = example.graph.failure.empty() && meets_constraints(*model.get(), sizes);
    const int64_t known = std::ranges::count_if(
        example.graph.values, [](const Value* value) { return value->type.ranked(); });
    if (runs || known > most_known) best = std::move(example);
    if (runs) break;
    most_known = std::max(most_known, known);
  }
  best.costs = costs_of(model, *best.graph.module, threads,
                        !overrides.shapes.empty() || !overrides.dimensions.empty());
  return best;
}

}  // namespace pith
