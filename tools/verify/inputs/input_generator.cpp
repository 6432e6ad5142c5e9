#include "tools/verify/inputs/input_generator.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "converter/ports/names.h"
#include "converter/steps/decoder.h"
#include "optimizer/ir/queries.h"
#include "tools/verify/inputs/value_choice.h"
#include "tools/verify/runtimes/runner.h"

namespace pith::verify {
namespace {

/// Odd and small ones first, then those that strided networks and audio frames tend to need.
constexpr std::array<int64_t, 13> ladder = {7, 32, 3, 64, 1, 48, 96, 80, 224, 256, 288, 512, 576};
constexpr int64_t most_elements = int64_t{1} << 26;

constexpr std::array<Look, 9> common_looks = {{
    {.texture = Texture::scene},
    {.texture = Texture::noise, .gain = 3, .follows_scaling = false},
    {.texture = Texture::positive_scene, .has_zeros = true, .is_first_run = true},
    {.texture = Texture::scene, .gain = 0.2, .has_zeros = true},

    {.texture = Texture::positive_scene, .follows_scaling = false},
    {.texture = Texture::positive_scene, .gain = 255, .follows_scaling = false},
    {.texture = Texture::positive_scene, .gain = -1, .follows_scaling = false},
    {.texture = Texture::scene, .gain = 10},
    {.texture = Texture::noise, .gain = 1e-3},
}};

/// Returns the numbers that a model with control flow compares anything with.
std::set<double> landmarks_of(const Module& module) {
  constexpr size_t most = 12;
  std::set<double> landmarks;
  bool branches = false;
  walk(module.body(), [&](const Node& node) {
    branches |= !node.regions().empty();
    if (node.op() != Op::equal && node.op() != Op::less && node.op() != Op::less_equal) return;
    for (const Value* operand : node.inputs()) {
      const std::optional<Constant> splat = splat_of(*operand);
      if (splat && std::abs(splat->real(0)) < 1e9 && landmarks.size() < most)
        landmarks.insert(splat->real(0));
    }
  });
  return branches ? landmarks : std::set<double>();
}

std::map<size_t, std::vector<Size>> first_shapes_of(const Module& module) {
  const std::unique_ptr<Module> paired = with_likely_states(module);
  std::map<size_t, std::vector<Size>> shapes;
  for (const Module::State& state : paired->states) {
    if (starts_itself(*paired, state)) shapes[state.input] = state.initial_shape;
  }
  return shapes;
}

}  // namespace

bool starts_itself(const Module& module, const Module::State& state) {
  return module.body().argument(state.input).type.has_rank(state.initial_shape.size());
}

InputGenerator::InputGenerator(const Module& module, uint64_t seed)
    : module_(module),
      seed_(seed),
      looks_(common_looks.begin(), common_looks.end()),
      first_shapes_(first_shapes_of(module)) {
  bool quantizes = false;
  walk(module.body(), [&](const Node& node) {
    quantizes |= node.op() == Op::quantize;
    pools_ |= node.op() == Op::max_pool || node.op() == Op::average_pool;
    has_trees_ |= node.op() == Op::tree_leaves;
  });
  for (const Value* input : module.body().arguments()) {
    roles_.push_back(role_of(*input));
    has_open_sizes_ |= !module.inputs[input->index()].default_value && !input->type.fixed_shape();
  }
  // The fewer values are rounded, the likelier it is that all runtimes round them alike.
  if (quantizes && has_open_sizes_) looks_.insert(looks_.begin() + usual_sets, 12, {.extent = 2});
  for (const double landmark : landmarks_of(module)) {
    const double step = std::max(std::abs(landmark), 1.0);
    looks_.push_back({Texture::positive_scene, step, landmark + step / 100, false});
    looks_.push_back({Texture::positive_scene, -step, landmark - step / 100, false});
    looks_.push_back({.gain = 0, .offset = landmark, .follows_scaling = false});
    const auto size = static_cast<int64_t>(landmark);
    if (!has_open_sizes_ || size != landmark || size < 1 || size > 4096) continue;
    for (const int64_t extent : {size, size + 1}) looks_.push_back({.extent = extent});
  }
  looks_.insert(looks_.end(), 6, {.texture = Texture::scene});
}

size_t InputGenerator::candidates_per_set() const {
  return has_open_sizes_ ? 4 * ladder.size() : 2;
}

NamedValues InputGenerator::next(size_t set, size_t candidate, NamedValues given) {
  return fill(style_for(set, candidate, set < usual_sets), std::move(given));
}

NamedValues InputGenerator::next_step(size_t step, size_t candidate, NamedValues given) {
  if (step == 0 && candidate == 0) last_rung_ = std::ranges::find(ladder, 3) - ladder.begin();
  Style style = style_for(0, candidate, false);
  style.is_later_run = std::ranges::any_of(module_.states, [&](const Module::State& state) {
    return given.contains(module_.inputs[state.input].name);
  });
  style.is_first_run = !style.is_later_run;
  style.seed += step + 1;
  return fill(style, std::move(given));
}

bool InputGenerator::fills_a_cache(const NamedValues& feed, const NamedValues& given) const {
  return std::ranges::any_of(first_shapes_, [&](const auto& state) {
    const std::string& name = module_.inputs[state.first].name;
    const auto value = feed.find(name);
    return std::ranges::count(state.second, Size(0)) > 0 && !given.contains(name) &&
           value != feed.end() && !value->second.tensors.empty() &&
           value->second.tensors.front().count() > 0;
  });
}

Style InputGenerator::style_for(size_t set, size_t candidate, bool moves_on) {
  if (candidate == 0) first_rung_ = last_rung_ ? *last_rung_ + (moves_on ? 1 : 0) : 0;
  Style style = {set < looks_.size() ? looks_[set] : looks_.front()};
  style.set = set;
  style.seed = seed_;
  style.is_uniform = candidate % 2 == 1;
  style.is_plain = 2 * candidate >= candidates_per_set();
  style.batch = style.is_plain ? 1 : (1 + set % 3) * (has_trees_ ? 256 : 1);
  if (style.extent && candidate < 2) {
    style.size = *style.extent;
    style.batch = candidate == 0 && style.size <= 64 ? style.size : 1;
    style.is_uniform = true;
    return style;
  }
  last_rung_ = first_rung_ + candidate / 2;
  style.size = ladder[*last_rung_ % ladder.size()];
  if (constexpr int64_t roomy = 32; pools_ && style.size < roomy) style.size += roomy;
  return style;
}

std::map<size_t, Shape> InputGenerator::choose_shapes(const Style& style, const NamedValues& given,
                                                      SizeChoice& sizes) const {
  const auto given_shape = [&](const Value& input) -> const Shape* {
    const auto value = given.find(module_.inputs[input.index()].name);
    const bool has_shape =
        value != given.end() && input.type.is_tensor() && !value->second.tensors.empty();
    return has_shape ? &value->second.tensors.front().shape() : nullptr;
  };
  for (const Value* input : module_.body().arguments()) {
    if (const Shape* shape = given_shape(*input)) sizes.learn(input->type, *shape);
  }
  for (const auto& [index, first] : first_shapes_) {
    sizes.learn_entry(module_.body().argument(index).type, first);
  }
  // Masks and positions follow from how much the first cache holds that keeps every token.
  for (const auto& [index, first] : first_shapes_) {
    const Value& input = module_.body().argument(index);
    const size_t axis = std::ranges::find(first, Size(0)) - first.begin();
    if (axis == first.size() || mentions(name_of(input.type.size(axis)), {"sliding"})) continue;
    const Shape* known = given_shape(input);
    sizes.learn_cache(input.type.size(axis), known != nullptr ? (*known)[axis]
                                             : style.is_first_run
                                                 ? 0
                                                 : sizes.shape_for(input.type)[axis]);
    break;
  }

  std::map<size_t, Shape> shapes;
  for (const bool starts : {false, true}) {
    for (const Value* input : module_.body().arguments()) {
      const size_t index = input->index();
      const Module::Input& port = module_.inputs[index];
      if (given.contains(port.name) || port.default_value ||
          starts != (style.is_first_run && first_shapes_.contains(index))) {
        continue;
      }
      Shape& shape = shapes[index] = starts ? Shape() : sizes.shape_for(input->type);
      if (!starts) continue;
      for (const Size size : first_shapes_.at(index)) shape.push_back(sizes.value_of(size));
    }
  }
  return shapes;
}

NamedValues InputGenerator::fill(const Style& style, NamedValues given) const {
  SizeChoice sizes(module_, style);
  for (const auto& [index, shape] : choose_shapes(style, given, sizes)) {
    const Value& input = module_.body().argument(index);
    const std::string& name = module_.inputs[index].name;
    if (!is_within_limits(input.element(), shape) || element_count(shape) > most_elements) {
      throw RunFailure(fmt::format("'{}' would have more than 2^26 elements", name));
    }
    const Container container = input.type.container;
    PortValue& value =
        given[name] = {name, container, {}, !is_optional(container) || style.set % 2 == 0};
    if (style.is_first_run && first_shapes_.contains(index)) {
      value.tensors = {
          Constant::of_integers(input.element(), {}, std::array{int64_t{0}}).broadcast(shape)};
      continue;
    }
    ValueChoice values(input, name, roles_[index], style, sizes);
    const size_t items = !value.present ? 0 : is_sequence(container) ? 2 + style.set % 2 : 1;
    while (value.tensors.size() < items) value.tensors.push_back(values.tensor(shape));
  }
  return given;
}

}  // namespace pith::verify
