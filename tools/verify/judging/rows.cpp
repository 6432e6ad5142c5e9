#include "tools/verify/judging/rows.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "optimizer/ir/queries.h"

namespace pith::verify {
namespace {

/// No row looks further for its partner, so that long tables take linear time.
constexpr int64_t farthest = 1000;

using Row = std::vector<double>;
using Table = std::vector<Row>;

/// One output, on one side.
struct Part {
  Part(const PortValue& value, RowAxis along) : tensor(value.tensors.front()) {
    const size_t axis = along.follows_batch ? along.axis : 0;
    tensor = tensor.transposed(moving_axis(std::ssize(tensor.shape()), along.axis, axis));
    values = tensor.reals();
    batches = element_count(std::span(tensor.shape()).first(axis));
    rows = tensor.shape()[axis];
    width = element_count(std::span(tensor.shape()).subspan(axis + 1));
  }

  bool is_beside(const Part& other) const { return batches == other.batches && rows == other.rows; }

  std::span<const double> row(int64_t batch, int64_t index) const {
    return std::span(values).subspan((batch * rows + index) * width, width);
  }

  PortValue only(const std::vector<std::pair<int64_t, int64_t>>& places) const {
    std::vector<double> kept;
    for (const auto& [batch, index] : places)
      std::ranges::copy(row(batch, index), back_inserter(kept));
    return {.tensors = {Constant::of_reals(tensor.element(), {std::ssize(places), width}, kept)}};
  }

  Constant tensor;
  std::vector<double> values;
  int64_t batches;
  int64_t rows;
  int64_t width;
};

Table table_of(std::span<const Part> parts, int64_t batch) {
  Table table(parts.front().rows);
  for (int64_t i = 0; i < std::ssize(table); ++i) {
    for (const Part& part : parts) std::ranges::copy(part.row(batch, i), back_inserter(table[i]));
  }
  const auto is_zero = [](double each) { return each == 0; };
  const size_t least = table.empty() || table.front().size() > 1 ? 0 : table.size();
  while (table.size() > least && std::ranges::all_of(table.back(), is_zero)) table.pop_back();
  return table;
}

struct Column {
  /// A few large values must not hide the others.
  double allowance(double value) const {
    return tolerance * std::min(peak, 10 * std::max(std::abs(value), median));
  }

  double tolerance;
  double peak;
  double median;
};

class Matching {
 public:
  Matching(Table actual, Table expected, double tolerance)
      : ours_(std::move(actual)), theirs_(std::move(expected)) {
    for (size_t column = 0; !theirs_.empty() && column < theirs_.front().size(); ++column) {
      const auto of = [&](const Table& table) {
        return table | std::views::transform([=](const Row& row) { return row[column]; });
      };
      const auto is_whole = [](double each) { return each == std::trunc(each); };
      const bool has_labels =
          std::ranges::all_of(of(ours_), is_whole) && std::ranges::all_of(of(theirs_), is_whole);
      std::vector<double> sizes;
      for (const double each : of(theirs_))
        sizes.push_back(std::isfinite(each) ? std::abs(each) : 0);
      std::ranges::sort(sizes);
      columns_.push_back({has_labels ? 0 : tolerance, sizes.back(), sizes[(sizes.size() - 1) / 2]});

      const auto both_are_sorted = [&](auto order) {
        return order(theirs_.front()[column], theirs_.back()[column]) &&
               std::ranges::is_sorted(of(theirs_), order) &&
               std::ranges::is_sorted(of(ours_), order);
      };
      is_sorted |= !has_labels && (both_are_sorted(std::greater()) || both_are_sorted(std::less()));
    }
  }

  /// Calls `pair` with the positions of each actual row and its expected partner.
  Mean run(FunctionRef<void(int64_t, int64_t)> pair) const {
    const int64_t ours = std::ssize(ours_);
    const int64_t theirs = std::ssize(theirs_);
    // Rows that came or went have shifted the later ones, and near ties change places.
    const int64_t slack = is_sorted ? farthest : std::clamp<int64_t>(theirs / 10, 2, farthest);
    const int64_t least_shift = std::min<int64_t>(ours - theirs, 0) - slack;
    const int64_t most_shift = std::max<int64_t>(ours - theirs, 0) + slack;
    std::vector<bool> is_taken(ours);
    Mean matched = {0, static_cast<double>(std::max(ours, theirs))};
    for (int64_t wanted = 0, shift = 0; wanted < theirs; ++wanted) {
      std::optional<int64_t> best;
      double least = 1;
      // It looks outwards from where the last partner was.
      for (int64_t step = 0; step <= 2 * farthest && least > 0; ++step) {
        const int64_t offset = shift + (step % 2 == 0 ? -step / 2 : step / 2 + 1);
        const int64_t i = wanted + offset;
        if (offset < least_shift || offset > most_shift || i < 0 || i >= ours || is_taken[i])
          continue;
        const double gap = distance(ours_[i], theirs_[wanted], least);
        if (gap < least) std::tie(best, least) = std::pair(i, gap);
      }
      if (!best) continue;
      shift = *best - wanted;
      is_taken[*best] = true;
      ++matched.sum;
      pair(*best, wanted);
    }
    return matched;
  }

  bool is_sorted = false;

 private:
  /// Returns the largest gap, in allowances, or anything above `enough` once it is that.
  double distance(const Row& a, const Row& b, double enough) const {
    double largest = 0;
    for (size_t i = 0; i < a.size() && largest <= enough; ++i) {
      if (a[i] == b[i] || (std::isnan(a[i]) && std::isnan(b[i]))) continue;
      const double gap = std::abs(a[i] - b[i]) / columns_[i].allowance(b[i]);
      largest = std::isnan(gap) ? HUGE_VAL : std::max(largest, gap);
    }
    return largest;
  }

  Table ours_;
  Table theirs_;
  std::vector<Column> columns_;
};

bool differ_only_along(const PortValue& actual, const PortValue& expected, size_t axis) {
  if (actual.tensors.size() != 1 || expected.tensors.size() != 1) return false;
  Shape ours = actual.tensors.front().shape();
  const Shape& theirs = expected.tensors.front().shape();
  if (axis >= std::min(ours.size(), theirs.size())) return false;
  ours[axis] = theirs[axis];
  return std::ranges::equal(ours, theirs) &&
         actual.tensors.front().element() == expected.tensors.front().element();
}

}  // namespace

Difference PairedRows::difference() const {
  Difference difference = compare(actual, expected);
  difference.matched = matched;
  return difference;
}

std::optional<PairedRows> pair_rows(const std::string& name, const NamedValues& actual,
                                    const NamedValues& expected,
                                    const std::map<std::string, RowAxis>& axes, double tolerance) {
  std::vector<Part> ours;
  std::vector<Part> theirs;
  const auto add = [&](const std::string& output) {
    const RowAxis axis = axes.at(output);
    if (!differ_only_along(actual.at(output), expected.at(output), axis.axis)) return;
    Part our(actual.at(output), axis);
    Part their(expected.at(output), axis);
    if (!ours.empty() && !(our.is_beside(ours.front()) && their.is_beside(theirs.front()))) return;
    ours.push_back(std::move(our));
    theirs.push_back(std::move(their));
  };
  add(name);
  if (ours.empty()) return std::nullopt;
  for (const std::string& other : axes | std::views::keys) {
    if (other != name) add(other);
  }

  std::vector<std::pair<int64_t, int64_t>> our_places;
  std::vector<std::pair<int64_t, int64_t>> their_places;
  Mean matched;
  bool is_sorted = true;
  for (int64_t batch = 0; batch < theirs.front().batches; ++batch) {
    const Matching matching(table_of(ours, batch), table_of(theirs, batch), tolerance);
    is_sorted &= matching.is_sorted;
    matched.merge(matching.run([&](int64_t our_row, int64_t their_row) {
      our_places.emplace_back(batch, our_row);
      their_places.emplace_back(batch, their_row);
    }));
  }
  return PairedRows{ours.front().only(our_places), theirs.front().only(their_places), matched,
                    is_sorted, our_places != their_places};
}

}  // namespace pith::verify
