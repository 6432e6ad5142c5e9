#include "tools/verify/inputs/size_choice.h"

#include <charconv>
#include <ranges>

#include "converter/ports/names.h"
#include "optimizer/ir/size_program.h"

namespace pith::verify {

SizeChoice::SizeChoice(const Module& module, const Style& style) : style_(style) {
  for (const Value* input : module.body().arguments()) {
    for (const auto& [axis, range] : module.inputs[input->index()].ranges) {
      const Size size = input->type.size(axis);
      own_ranges_[size.expression()] = ranges_[std::string(name_of(size))] = range;
    }
  }
}

void SizeChoice::learn(const Type& type, const Shape& shape) {
  for (size_t axis = 0; type.has_rank(shape.size()) && axis < shape.size(); ++axis) {
    symbols_[type.size(axis).expression()] = shape[axis];
    names_.emplace(name_of(type.size(axis)), shape[axis]);
  }
}

void SizeChoice::learn_cache(Size axis, int64_t length) {
  names_.emplace(name_of(axis), length);
  past_ = past_.value_or(length);
}

void SizeChoice::learn_entry(const Type& cache, std::span<const Size> first_shape) {
  const size_t growing = std::ranges::find(first_shape, Size(0)) - first_shape.begin();
  for (size_t axis = growing + 1; axis < first_shape.size(); ++axis) {
    const int64_t size = first_shape[axis].constant().value_or(0);
    if (size > 0) names_.emplace(name_of(cache.size(axis)), size);
  }
}

Shape SizeChoice::shape_for(const Type& type) {
  Shape shape;
  if (!type.ranked()) {
    while (shape.size() < (style_.set + 2 * style_.is_uniform) % 5) shape.push_back(style_.batch);
    return shape;
  }
  for (size_t axis = 0; axis < type.rank(); ++axis) shape.push_back(size_for(type, axis));
  learn(type, shape);
  return shape;
}

int64_t SizeChoice::value_of(Size size) const {
  std::vector<int64_t> operands;
  const auto program = compile_sizes({&size, 1}, [&](Size part) -> std::optional<OperandAxis> {
    const auto known = symbols_.find(part.expression());
    if (known == symbols_.end() || part.is_constant()) return std::nullopt;
    operands.push_back(known->second);
    return OperandAxis{operands.size() - 1, 0};
  });
  Sizes values;
  const auto operand = [&](size_t index, size_t) { return std::optional<Size>(operands[index]); };
  return program && run_size_program(*program, operand, values) ? values[0].constant().value_or(1)
                                                                : 1;
}

int64_t SizeChoice::size_for(const Type& type, size_t axis) {
  const Size size = type.size(axis);
  if (size.is_constant()) return size.value();
  const std::string name(name_of(size));
  if (name.find('+') != std::string::npos) return sum_for(name);
  if (mentions(name, {"total"}) && past_) {
    // A decoder that takes embeddings has no other input of [batch, tokens].
    names_.emplace(name, *past_ + (length_ ? *length_ : named("sequence_length", false)));
  }
  // Recurrent states have their layers first.
  const bool is_state = name.empty() && type.rank() == 3 && axis == 1 && type.size(0).is_constant();
  const bool is_batch = mentions(name, {"batch"}) || (axis == 0 && type.rank() > 1) || is_state;
  const int64_t chosen =
      name.empty() ? new_size(is_batch, own_ranges_[size.expression()]) : named(name, is_batch);
  if (!is_batch && type.rank() == 2) length_ = length_.value_or(chosen);
  return chosen;
}

int64_t SizeChoice::named(const std::string& name, bool is_batch) {
  if (!names_.contains(name)) names_[name] = new_size(is_batch, ranges_[name]);
  return names_[name];
}

/// Exporters write "past + length", and "past + 1" for the same.
int64_t SizeChoice::sum_for(const std::string& name) {
  int64_t sum = 0;
  for (const auto part : std::views::split(name, '+')) {
    std::string term(part.begin(), part.end());
    term.erase(0, term.find_first_not_of(' ')).erase(term.find_last_not_of(' ') + 1);
    uint16_t number = 0;
    if (std::from_chars(term.data(), term.data() + term.size(), number).ec != std::errc()) {
      sum += named(term, false);
    } else {
      sum += style_.is_uniform ? style_.size : number;
    }
  }
  return sum;
}

int64_t SizeChoice::new_size(bool is_batch, SizeRange range) {
  const int64_t wanted =
      is_batch ? style_.batch : style_.size * (style_.is_uniform ? 1 : 1 + extents_++ % 3);
  if (wanted >= range.least && wanted <= range.most) return wanted;
  // Sizes that the model takes tend to lie at the ends, or at round distances from them.
  if (wanted > range.most && style_.set % 2 == 0) return range.most;
  return range.least + wanted % (range.most - range.least + 1);
}

}  // namespace pith::verify
