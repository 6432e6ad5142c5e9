#include "tools/verify/inputs/value_choice.h"

#include <algorithm>
#include <cmath>

#include "converter/ports/names.h"
#include "tools/verify/inputs/implied_ranges.h"

namespace pith::verify {
namespace {

/// The first sets take each switch through its values in turn, and later ones combine them freely.
constexpr size_t orderly_sets = 4;

Draws draws_for(const std::string& name, const Style& style) {
  std::vector<uint32_t> words(name.begin(), name.end());
  for (const uint64_t word : {style.seed, style.seed >> 32, uint64_t{style.set}})
    words.push_back(word);
  std::seed_seq sequence(words.begin(), words.end());
  return Draws(sequence);
}

auto always(double value) {
  return [=](int64_t, int64_t) { return value; };
}

/// Every other row is padded.
bool is_padding(const Shape& shape, int64_t row, int64_t column) {
  return row % 2 == 1 && column >= shape.back() - shape.back() / 3;
}

}  // namespace

ValueChoice::ValueChoice(const Value& input, const std::string& name, const InputRole& role,
                         const Style& style, const SizeChoice& sizes)
    : input_(input),
      name_(name),
      role_(role),
      style_(style),
      past_(sizes.past()),
      draws_(draws_for(name, style)) {
  for (const Size bound : role.bounds) {
    bound_ = std::clamp<int64_t>(sizes.value_of(bound), 1, bound_.value_or(INT64_MAX));
  }
}

Constant ValueChoice::tensor(const Shape& shape) {
  const Rule rule = rule_for(shape);
  std::vector<double> values = rule ? std::vector<double>(element_count(shape)) : amounts(shape);
  const int64_t width = shape.empty() ? 1 : shape.back();
  for (int64_t i = 0; rule && i < std::ssize(values); ++i) values[i] = rule(i / width, i % width);
  const ElementType element = input_.element();
  if (is_real(element)) return Constant::of_reals(element, shape, values);
  return Constant::of_integers(element, shape, std::vector<int64_t>(values.begin(), values.end()));
}

ValueChoice::Rule ValueChoice::rule_for(const Shape& shape) {
  const ElementType element = input_.element();
  const bool is_wide = info(element).bits > 8;
  const bool acts_as_mask = role_.is_weight && is_integer(element) && is_wide && shape.size() > 1;
  if (is_integer(element) && mentions(name_, {"position"}) && !shape.empty()) {
    return
        [this](int64_t, int64_t column) { return (past_ + column) % bound_.value_or(INT64_MAX); };
  }
  if (!bound_ && !shape.empty() && (mentions(name_, {"mask"}) || acts_as_mask) &&
      style_.offset == 0) {
    return [=](int64_t row, int64_t column) { return !is_padding(shape, row, column); };
  }
  if (element == ElementType::boolean) {
    if (element_count(shape) != 1) return between(0, 2);
    // Such a switch tends to say that the caches are filled.
    if (style_.is_later_run || style_.is_first_run)
      return always(style_.is_later_run != style_.is_plain);
    return style_.set < orderly_sets ? always(style_.set % 2) : between(0, 2);
  }
  if (!is_real(element)) return integer_rule(shape);
  const bool is_knob = role_.is_beside_data && shape.size() <= 1 && element_count(shape) <= 4;
  if (style_.is_plain || (is_knob && (style_.follows_scaling || style_.set < orderly_sets))) {
    return [this](int64_t, int64_t) { return 0.1 + 0.9 * draws_.fraction(); };
  }
  return {};
}

ValueChoice::Rule ValueChoice::integer_rule(const Shape& shape) {
  const bool is_single = element_count(shape) == 1;
  if (bound_ && style_.is_plain) return between(0, std::min<int64_t>(*bound_, 2));
  if (bound_) {
    // A model looks out for the index that pads, or that ends a text.
    const auto known = role_.boundary_values.lower_bound(0);
    const int64_t filler = known != role_.boundary_values.end() && *known < *bound_ ? *known : 0;
    return [=, this](int64_t row, int64_t column) {
      return shape.size() > 1 && is_padding(shape, row, column) ? filler : draws_.below(*bound_);
    };
  }
  if (shape.size() == 1 && (role_.is_length || mentions(name_, {"len"}))) {
    return [this](int64_t, int64_t column) { return style_.size - column % style_.size; };
  }
  if (is_single) return always(switch_value());
  if (style_.is_plain) return always(1);
  if (info(input_.element()).bits <= 8 || style_.offset != 0) return {};
  return between(0, 10);
}

ValueChoice::Rule ValueChoice::between(int64_t least, int64_t count) {
  return [=, this](int64_t, int64_t) { return least + draws_.below(count); };
}

/// Returns one of the values that the graph looks out for, or a small count.
int64_t ValueChoice::switch_value() {
  std::vector<int64_t> values(role_.boundary_values.begin(), role_.boundary_values.end());
  if (style_.is_plain && values.empty()) return 1;
  values.insert(values.end(), {5, 12, 0, 1});
  if (!style_.follows_scaling && style_.offset != 0) return std::llround(style_.offset);
  const bool is_orderly = style_.set < orderly_sets + values.size();
  return values[is_orderly ? style_.set % values.size() : draws_.below(std::ssize(values))];
}

std::vector<double> ValueChoice::amounts(const Shape& shape) {
  const ElementType element = input_.element();
  const bool are_bytes = info(element).bits <= 8 && !is_real(element);
  const bool is_scene = are_bytes && style_.texture == Texture::scene;
  std::vector<double> values =
      textured(is_scene ? Texture::positive_scene : style_.texture, shape, draws_);
  if (are_bytes) {
    const double count = 1 << info(element).bits;
    for (double& each : values) {
      const double share = style_.texture == Texture::noise ? draws_.fraction() : each;
      each = std::floor(share * count) - (is_signed(element) ? count / 2 : 0);
    }
  } else {
    for (double& each : values) each = each * style_.gain + style_.offset;
  }
  if (style_.follows_scaling && !are_bytes) {
    const ImpliedRanges ranges(input_, shape);
    for (const auto& [place, list] : ranges.features) {
      const std::vector<double>& thresholds = ranges.thresholds[list];
      const double threshold = thresholds[draws_.below(std::ssize(thresholds))];
      values[place] =
          threshold + 0.01 * draws_.roughly_normal() * std::max(std::abs(threshold), 1e-3);
    }
    for (size_t i = 0; i < ranges.scalings.size(); ++i) {
      values[i] = (values[i] - ranges.scalings[i].shift) / ranges.scalings[i].scale;
    }
  }
  if (style_.has_zeros) add_zeros(values, shape);
  return values;
}

}  // namespace pith::verify
