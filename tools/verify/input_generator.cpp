#include "tools/verify/input_generator.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <random>
#include <ranges>

#include "converter/ports/names.h"
#include "tools/verify/runner.h"

namespace pith::verify {
namespace {

/// Odd and small ones first, then those that strided networks and audio frames tend to need.
constexpr std::array<int64_t, 13> ladder = {7, 32, 3, 64, 1, 48, 96, 80, 224, 256, 288, 512, 576};
constexpr int64_t most_elements = int64_t{1} << 26;

/// How one candidate differs from the others.
struct Style {
  size_t set = 0;
  int64_t batch = 1;
  int64_t extent = 1;
  /// Whether all open sizes but the batch's are `extent`, or multiples of it.
  bool is_uniform = false;
  bool is_plain = false;
};

/// Gives a number to each open size. Sizes of one name get one number.
class SizeChoice {
 public:
  SizeChoice(const Module& module, const Style& style) : style_(style) {
    for (const Value* input : module.body().arguments()) {
      for (const auto& [axis, range] : module.inputs[input->index()].ranges) {
        const Size size = input->type.size(axis);
        own_ranges_[size.expression()] = ranges_[std::string(name_of(size))] = range;
      }
    }
  }

  void learn(const Type& type, const Shape& shape) {
    for (size_t axis = 0; type.has_rank(shape.size()) && axis < shape.size(); ++axis) {
      symbols_[type.size(axis).expression()] = shape[axis];
      names_.emplace(name_of(type.size(axis)), shape[axis]);
    }
  }

  Shape shape_for(const Type& type) {
    Shape shape;
    if (!type.ranked()) {
      while (shape.size() < (style_.set + 2 * style_.is_uniform) % 5) shape.push_back(style_.batch);
      return shape;
    }
    for (size_t axis = 0; axis < type.rank(); ++axis) shape.push_back(size_for(type, axis));
    learn(type, shape);
    return shape;
  }

  /// Returns 1 for a size that is computed.
  int64_t value_of(Size size) const {
    const auto known = symbols_.find(size.expression());
    return size.constant().value_or(known != symbols_.end() ? known->second : 1);
  }

 private:
  int64_t size_for(const Type& type, size_t axis) {
    const Size size = type.size(axis);
    if (size.is_constant()) return size.value();
    const std::string name(name_of(size));
    if (name.find('+') != std::string::npos) return sum_for(name);
    // Recurrent states have their layers first.
    const bool is_state =
        name.empty() && type.rank() == 3 && axis == 1 && type.size(0).is_constant();
    const bool is_batch = mentions(name, {"batch"}) || (axis == 0 && type.rank() > 1) || is_state;
    if (name.empty()) return new_size(is_batch, own_ranges_[size.expression()]);
    return named(name, is_batch);
  }

  int64_t named(const std::string& name, bool is_batch) {
    if (!names_.contains(name)) names_[name] = new_size(is_batch, ranges_[name]);
    return names_[name];
  }

  /// Exporters write "past + length", and "past + 1" for the same.
  int64_t sum_for(const std::string& name) {
    int64_t sum = 0;
    for (const auto part : std::views::split(name, '+')) {
      std::string term(part.begin(), part.end());
      term.erase(0, term.find_first_not_of(' ')).erase(term.find_last_not_of(' ') + 1);
      uint16_t number = 0;
      if (std::from_chars(term.data(), term.data() + term.size(), number).ec != std::errc()) {
        sum += named(term, false);
      } else {
        sum += style_.is_uniform ? style_.extent : number;
      }
    }
    return sum;
  }

  int64_t new_size(bool is_batch, SizeRange range) {
    const int64_t wanted =
        is_batch ? style_.batch : style_.extent * (style_.is_uniform ? 1 : 1 + extents_++ % 3);
    if (wanted >= range.least && wanted <= range.most) return wanted;
    // Sizes that the model takes tend to lie at the ends, or at round distances from them.
    if (wanted > range.most && style_.set % 2 == 0) return range.most;
    return range.least + wanted % (range.most - range.least + 1);
  }

  const Style& style_;
  int64_t extents_ = 0;
  std::map<const SizeExpression*, int64_t> symbols_;
  std::map<std::string, int64_t, std::less<>> names_;
  std::map<std::string, SizeRange, std::less<>> ranges_;
  std::map<const SizeExpression*, SizeRange> own_ranges_;
};

/// The elements of one input. The standard's distributions differ between libraries, so none is
/// used.
class ValueChoice {
 public:
  ValueChoice(const std::string& name, const InputRole& role, const Style& style,
              const SizeChoice& sizes, uint64_t seed)
      : name_(name), role_(role), style_(style) {
    for (const Size bound : role.bounds) {
      bound_ = std::clamp<int64_t>(sizes.value_of(bound), 1, bound_.value_or(INT64_MAX));
    }
    std::vector<uint32_t> words(name.begin(), name.end());
    for (const uint64_t word : {seed, seed >> 32, uint64_t{style.set}}) words.push_back(word);
    std::seed_seq sequence(words.begin(), words.end());
    random_.seed(sequence);
  }

  Constant tensor(ElementType element, const Shape& shape) {
    const auto rule = rule_for(element, shape);
    const int64_t width = shape.empty() ? 1 : shape.back();
    std::vector<double> values(element_count(shape));
    for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = rule(i / width, i % width);
    if (is_real(element)) return Constant::of_reals(element, shape, values);
    return Constant::of_integers(element, shape,
                                 std::vector<int64_t>(values.begin(), values.end()));
  }

 private:
  /// A function of an element's place along all axes but the last, and along the last.
  using Rule = std::function<double(int64_t row, int64_t column)>;

  double fraction() { return static_cast<double>(random_() >> 11) * 0x1p-53; }
  static Rule always(double value) {
    return [=](int64_t, int64_t) { return value; };
  }
  Rule between(int64_t least, int64_t count) {
    return [=, this](int64_t, int64_t) { return least + std::floor(fraction() * count); };
  }

  Rule rule_for(ElementType element, const Shape& shape) {
    const bool is_wide = info(element).bits > 8;
    const bool acts_as_mask = role_.is_weight && is_integer(element) && is_wide && shape.size() > 1;
    if (is_integer(element) && mentions(name_, {"position"}) && !shape.empty()) {
      return [this](int64_t, int64_t column) { return column % bound_.value_or(INT64_MAX); };
    }
    if (!bound_ && !shape.empty() && (mentions(name_, {"mask"}) || acts_as_mask)) {
      // Every other row is padded.
      const int64_t filled = shape.back() - shape.back() / 3;
      return [=](int64_t row, int64_t column) { return row % 2 == 0 || column < filled; };
    }
    if (is_real(element)) {
      if (style_.is_plain) return [this](int64_t, int64_t) { return 0.1 + 0.9 * fraction(); };
      return [this](int64_t, int64_t) { return 2 * (fraction() + fraction() + fraction()) - 3; };
    }
    const bool is_single = element_count(shape) == 1;
    if (element == ElementType::boolean) return is_single ? always(style_.set % 2) : between(0, 2);
    if (bound_) return between(0, style_.is_plain ? std::min<int64_t>(*bound_, 2) : *bound_);
    if (shape.size() == 1 && (role_.is_length || mentions(name_, {"len"}))) {
      return [this](int64_t, int64_t column) { return style_.extent - column % style_.extent; };
    }
    if (is_single) return always(switch_value());
    if (style_.is_plain) return always(1);
    const int64_t count = is_wide ? 10 : int64_t{1} << info(element).bits;
    return between(is_signed(element) && !is_wide ? -count / 2 : 0, count);
  }

  /// Returns in turn each value that the graph looks out for, and small counts.
  double switch_value() const {
    std::vector<int64_t> values(role_.boundary_values.begin(), role_.boundary_values.end());
    values.insert(values.end(), {5, 12, 0, 1});
    return values[style_.is_plain && role_.boundary_values.empty() ? 3
                                                                   : style_.set % values.size()];
  }

  const std::string& name_;
  const InputRole& role_;
  const Style& style_;
  std::optional<int64_t> bound_;
  std::mt19937_64 random_;
};

}  // namespace

InputGenerator::InputGenerator(const Module& module, uint64_t seed) : module_(module), seed_(seed) {
  walk(module.body(), [&](const Node& node) {
    pools_ |= node.op() == Op::max_pool || node.op() == Op::average_pool;
  });
  for (const Value* input : module.body().arguments()) {
    roles_.push_back(role_of(*input));
    if (module.inputs[input->index()].default_value) continue;
    has_open_sizes_ |= !input->type.fixed_shape();
    varies_ |= has_open_sizes_ || (!is_real(input->element()) && input->type.count() == 1);
  }
}

size_t InputGenerator::candidates_per_set() const {
  return has_open_sizes_ ? 4 * ladder.size() : 2;
}

NamedValues InputGenerator::next(size_t set, size_t candidate, NamedValues given) {
  if (candidate == 0) first_rung_ = next_rung_;
  next_rung_ = first_rung_ + candidate / 2 + 1;
  Style style = {.set = set,
                 .extent = ladder[(next_rung_ - 1) % ladder.size()],
                 .is_uniform = candidate % 2 == 1,
                 .is_plain = 2 * candidate >= candidates_per_set()};
  if (constexpr int64_t roomy = 32; pools_ && style.extent < roomy) style.extent += roomy;
  style.batch = style.is_plain ? 1 : 1 + set % 3;

  SizeChoice sizes(module_, style);
  std::vector<std::pair<const Value*, Shape>> wanted;
  for (const Value* input : module_.body().arguments()) {
    const auto value = given.find(module_.inputs[input->index()].name);
    if (value != given.end() && input->type.is_tensor()) {
      sizes.learn(input->type, value->second.tensors.front().shape());
    }
  }
  for (const Value* input : module_.body().arguments()) {
    const auto& port = module_.inputs[input->index()];
    if (!given.contains(port.name) && !port.default_value) {
      wanted.emplace_back(input, sizes.shape_for(input->type));
    }
  }
  for (const auto& [input, shape] : wanted) {
    const std::string& name = module_.inputs[input->index()].name;
    if (!is_within_limits(input->element(), shape) || element_count(shape) > most_elements) {
      throw RunFailure(fmt::format("'{}' would have more than 2^26 elements", name));
    }
    const Container container = input->type.container;
    PortValue& value = given[name] = {name, container, {}, !is_optional(container) || set % 2 == 0};
    ValueChoice values(name, roles_[input->index()], style, sizes, seed_);
    const size_t items = !value.present ? 0 : is_sequence(container) ? 2 + set % 2 : 1;
    while (value.tensors.size() < items) {
      value.tensors.push_back(values.tensor(input->element(), shape));
    }
  }
  return given;
}

}  // namespace pith::verify
