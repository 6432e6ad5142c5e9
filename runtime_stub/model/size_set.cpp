#include "runtime_stub/model/size_set.h"

#include <algorithm>
#include <numeric>

#include "runtime_stub/base/size.h"
#include "schema/size_program.h"

namespace pith::runtime {
namespace {

constexpr int64_t most_pieces = 1 << 14;

/// A value at the size `first + k * step`, as `slope * k + offset`.
struct Line {
  Size slope;
  Size offset;
  /// If it is 1 or -1, the value is the line's only at k = 0, and may then rise above or fall
  /// below.
  int bend = 0;
};

/// Runs a program for the sizes `first + k * step`, as far as its comparisons fall as at k = 0.
struct Piece {
  /// Returns whether the constraint is met, or nothing if the program fails or needs a longer step.
  std::optional<bool> run(std::span<const int64_t> program, SizeSet::Given given) {
    const auto constant = [](int64_t number) { return valid({0, number}); };
    const auto dimension = [&](size_t input, size_t axis) {
      const std::optional<int64_t> size = given(input, axis);
      return size ? constant(*size) : valid({step, first});
    };
    const auto checked = [&](SizeStep operation, std::span<const Line> operands) {
      return valid(apply(operation, operands));
    };
    InlineVector<Line, 2 * limits::rank> alternatives;
    if (!run_size_program(program, alternatives, constant, dimension, checked)) return std::nullopt;
    return std::ranges::any_of(alternatives, [&](Line truth) { return !is_equal(truth, {}); });
  }

  /// Returns nothing after an overflow. The margin lets the difference of any two lines fit.
  static std::optional<Line> valid(Line line) {
    const auto fits = [](Size x) { return less(max(x, 0 - x), int64_t{1} << 61).holds(); };
    return fits(line.slope) && fits(line.offset) ? std::optional(line) : std::nullopt;
  }

  bool is_less(Line a, Line b) {
    const int64_t slope = (a.slope - b.slope).value();
    const int64_t offset = (a.offset - b.offset).value();
    if (offset < 0 ? a.bend > 0 || b.bend < 0 : a.bend < 0 || b.bend > 0) last_k = 0;
    if (offset < 0 && slope > 0) last_k = std::min(last_k, (-offset - 1) / slope);
    if (offset >= 0 && slope < 0) last_k = std::min(last_k, offset / -slope);
    return offset < 0;
  }

  bool is_equal(Line a, Line b) { return !is_less(a, b) && !is_less(b, a); }

  /// Ends the piece at its first size, where the value is known.
  Line only_here(Size value) {
    last_k = 0;
    return {0, value};
  }

  Line sum(Line a, Line b) {
    if (a.bend * b.bend < 0) return only_here(a.offset + b.offset);
    return {a.slope + b.slope, a.offset + b.offset, a.bend | b.bend};
  }

  Line product(Line a, Line b) {
    const auto is_fixed = [](Line x) { return x.slope == 0 && x.bend == 0; };
    const auto grows = [](Line x) {
      return std::min(x.slope.value(), x.offset.value()) >= 0 && x.bend >= 0;
    };
    if (is_fixed(a)) std::swap(a, b);
    const Line tangent = {a.slope * b.offset + b.slope * a.offset, a.offset * b.offset,
                          is_fixed(b) ? (b.offset.value() < 0 ? -a.bend : a.bend) : 1};
    return is_fixed(b) || (grows(a) && grows(b)) ? tangent : only_here(tangent.offset);
  }

  Line quotient(Line a, Line b) {
    if (b.offset.value() <= 0) return {Size::invalid()};
    const Line line = {floor_div(a.slope, b.offset), floor_div(a.offset, b.offset), a.bend};
    if (b.slope != 0 || b.bend != 0 || a.bend < 0) return only_here(line.offset);
    const int64_t needed = b.offset.value() / std::gcd(a.slope.value(), b.offset.value());
    if (a.bend > 0 || needed == 1) return line;
    if (needed >= most_pieces / step) return only_here(line.offset);
    refinement = needed;
    return {Size::invalid()};
  }

  Line apply(SizeStep operation, std::span<const Line> operands) {
    const Line a = operands[0];
    const Line b = operands[1];
    switch (operation) {
      case SizeStep::add: return sum(a, b);
      case SizeStep::mul: return product(a, b);
      case SizeStep::floor_div: return quotient(a, b);
      case SizeStep::min: return is_less(a, b) ? a : b;
      case SizeStep::max: return is_less(a, b) ? b : a;
      case SizeStep::broadcast: return is_equal(a, {0, 1}) ? b : a;
      case SizeStep::equal: return {0, is_equal(a, b) ? 1 : 0};
      case SizeStep::less: return {0, is_less(a, b) ? 1 : 0};
      default: return is_equal(a, {}) ? operands[2] : b;
    }
  }

  int64_t first;
  int64_t step;
  int64_t last_k;
  /// By how much the step must grow for a division to be exact.
  int64_t refinement = 1;
};

}  // namespace

SizeSet::SizeSet(int64_t least, int64_t most) {
  if (least <= most) progressions_.push_back({least, most});
}

bool SizeSet::restrict_to(std::span<const int64_t> program, Given given) {
  std::vector<Progression> kept;
  // It starts anew whenever the step grows.
  for (int64_t step = step_, refinement = 0; refinement != 1; step *= refinement) {
    kept.clear();
    refinement = 1;
    int64_t pieces = 0;
    for (const auto [start, last] : progressions_) {
      for (int64_t phase = start; phase < start + step && phase <= last; phase += step_) {
        for (int64_t first = phase; first <= last && refinement == 1;) {
          Piece piece{first, step, (last - first) / step};
          const std::optional<bool> is_met = piece.run(program, given);
          refinement = piece.refinement;
          if (++pieces > 4 * most_pieces || (!is_met && refinement == 1)) return false;
          const int64_t end = first + piece.last_k * step;
          if (is_met.value_or(false)) kept.push_back({first, end});
          first = end + step;
        }
      }
    }
    if (refinement == 1) step_ = step;
  }
  progressions_ = std::move(kept);
  return true;
}

std::optional<int64_t> SizeSet::at_least(int64_t size) const {
  std::optional<int64_t> nearest;
  for (const auto [first, last] : progressions_) {
    if (last < size) continue;
    const int64_t member = std::max(first, last - (last - size) / step_ * step_);
    nearest = std::min(member, nearest.value_or(member));
  }
  return nearest;
}

std::optional<int64_t> SizeSet::at_most(int64_t size) const {
  std::optional<int64_t> nearest;
  for (const auto [first, last] : progressions_) {
    if (first > size) continue;
    const int64_t member = std::min(last, first + (size - first) / step_ * step_);
    nearest = std::max(member, nearest.value_or(member));
  }
  return nearest;
}

int64_t SizeSet::count(int64_t least, int64_t most, int64_t unit) const {
  int64_t members = 0;
  for (const auto [first, last] : progressions_) {
    if (first % unit != 0 || first > most || last < least) continue;
    const int64_t skipped = first < least ? (least - first + step_ - 1) / step_ : 0;
    members += (std::min(last, most) - first) / step_ + 1 - skipped;
  }
  return members;
}

std::optional<int64_t> SizeSet::unit() const {
  const int64_t least = at_least(1).value_or(1);
  const int64_t most = at_most(limits::tensor_bytes).value_or(0);
  for (int64_t unit = 1; unit <= step_; ++unit) {
    const int64_t multiples = most / unit - (least - 1) / unit;
    if (step_ % unit == 0 && multiples > 0 && count(least, most, unit) == multiples) return unit;
  }
  return std::nullopt;
}

}  // namespace pith::runtime
