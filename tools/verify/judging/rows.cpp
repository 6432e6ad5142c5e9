#include "tools/verify/judging/rows.h"

#include <algorithm>
#include <cmath>
#include <ranges>

namespace pith::verify {
namespace {

/// No row looks further for its partner, so that long tables take linear time.
constexpr int64_t farthest = 1000;

using Row = std::vector<double>;
using Table = std::vector<Row>;

/// One output, on one side.
struct Part {
  Part(const PortValue& value, size_t axis)
      : tensor(value.tensors.front()),
        values(tensor.reals()),
        batches(element_count(std::span(tensor.shape()).first(axis))),
        rows(tensor.shape()[axis]),
        width(element_count(std::span(tensor.shape()).subspan(axis + 1))) {}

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
      double peak = 0;
      for (const double each : of(theirs_))
        peak = std::isfinite(each) ? std::max(peak, std::abs(each)) : peak;
      allowances_.push_back(has_labels ? 0 : tolerance * peak);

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
    const int64_t reach =
        is_sorted ? farthest
                  : std::abs(ours - theirs) + std::clamp<int64_t>(theirs / 10, 2, farthest);
    std::vector<bool> is_taken(ours);
    Mean matched = {0, static_cast<double>(std::max(ours, theirs))};
    for (int64_t wanted = 0; wanted < theirs; ++wanted) {
      std::optional<int64_t> best;
      double least = 1;
      for (int64_t i = std::max<int64_t>(wanted - reach, 0); i < std::min(wanted + reach + 1, ours);
           ++i) {
        if (is_taken[i]) continue;
        const double gap = distance(ours_[i], theirs_[wanted], least);
        if (gap < least || (!best && gap == least)) std::tie(best, least) = std::pair(i, gap);
      }
      if (!best) continue;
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
      const double gap = std::abs(a[i] - b[i]) / allowances_[i];
      largest = std::isnan(gap) ? HUGE_VAL : std::max(largest, gap);
    }
    return largest;
  }

  Table ours_;
  Table theirs_;
  std::vector<double> allowances_;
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

std::map<std::string, PairedRows> pair_rows(const NamedValues& actual, const NamedValues& expected,
                                            const std::map<std::string, size_t>& axes,
                                            double tolerance) {
  struct Group {
    std::vector<std::string> names;
    std::vector<Part> ours;
    std::vector<Part> theirs;
  };
  std::map<std::array<int64_t, 3>, Group> groups;
  for (const auto& [name, axis] : axes) {
    if (!differ_only_along(actual.at(name), expected.at(name), axis)) continue;
    Part ours(actual.at(name), axis);
    Part theirs(expected.at(name), axis);
    Group& group = groups[{theirs.batches, theirs.rows, ours.rows}];
    group.names.push_back(name);
    group.ours.push_back(std::move(ours));
    group.theirs.push_back(std::move(theirs));
  }

  std::map<std::string, PairedRows> paired;
  for (const auto& [names, ours, theirs] : groups | std::views::values) {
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
    for (size_t i = 0; i < names.size(); ++i) {
      paired[names[i]] = {ours[i].only(our_places), theirs[i].only(their_places), matched,
                          is_sorted};
    }
  }
  return paired;
}

}  // namespace pith::verify
