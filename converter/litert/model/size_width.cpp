#include "converter/litert/model/size_width.h"

#include <algorithm>
#include <cmath>

#include "schema/size_program.h"

namespace pith::litert {
namespace {

/// An axis, or several axes together, are taken to have at most so many entries where that decides
/// whether a small multiple of them fits.
constexpr double long_axis = 0x1p24;

/// A value is at most `factor` times some sizes, plus `offset`.
struct Growth {
  bool is_large() const { return factor * long_axis + offset > INT32_MAX; }

  double factor = 0;
  double offset = 0;
  bool multiplies_sizes = false;
};

Growth grown(SizeStep step, std::span<const Growth> operands) {
  const Growth& a = operands[operands.size() - 2];
  const Growth& b = operands.back();
  const bool multiplies = a.multiplies_sizes || b.multiplies_sizes;
  switch (step) {
    case SizeStep::add: return {a.factor + b.factor, a.offset + b.offset, multiplies};
    case SizeStep::mul:
      return {a.factor * (b.factor + b.offset) + a.offset * b.factor, a.offset * b.offset,
              multiplies || (a.factor > 0 && b.factor > 0)};
    case SizeStep::floor_div: {
      const double divisor = b.factor > 0 ? 1 : std::max(b.offset, 1.0);
      return {a.factor / divisor, a.offset / divisor, multiplies};
    }
    case SizeStep::equal:
    case SizeStep::less: return {0, 1};
    default: return {std::max(a.factor, b.factor), std::max(a.offset, b.offset), multiplies};
  }
}

/// Whether anything reads the value other than as a shape, which must fit or fail anyway.
bool is_read_as_number(const Value& value) {
  return std::ranges::any_of(value.uses(), [](const Use& use) {
    const Node& user = *use.user;
    if (user.op() == Op::cast) return user.output().element() != ElementType::i32;
    if (user.has(trait::moves)) {
      const bool is_data = use.operand == 0 || user.op() == Op::concat || user.op() == Op::select;
      return is_data && is_read_as_number(user.output());
    }
    return user.op() != Op::iota && user.op() != Op::resize && user.op() != Op::random;
  });
}

}  // namespace

ElementType size_element(const Node& sizes) {
  bool overflows = false;
  std::vector<Growth> results;
  run_size_program(
      sizes.attributes().integers("program"), results,
      [](int64_t number) { return Growth{0, std::abs(static_cast<double>(number))}; },
      [](size_t /*operand*/, size_t /*axis*/) { return Growth{1}; },
      [&](SizeStep step, std::span<const Growth> operands) {
        // Sums and products may wrap on their way to a result that fits.
        overflows |= step != SizeStep::add && step != SizeStep::mul &&
                     std::ranges::any_of(operands, &Growth::is_large);
        return grown(step, operands);
      });
  const auto may_not_fit = [](const Growth& x) { return x.is_large() || x.multiplies_sizes; };
  overflows |= std::ranges::any_of(results, may_not_fit) && is_read_as_number(sizes.output());
  return overflows ? ElementType::i64 : ElementType::i32;
}

}  // namespace pith::litert
