// Weights are paired in rounds, from the surest sign to the weakest: equal values, one name, one
// reader, and last values that are nearly equal. Values come first because exporters number their
// nodes, so that one new layer renames all the later ones.

#include "tools/diff/weight_changes.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <list>
#include <map>

namespace pith {
namespace {

constexpr int64_t piece_elements = 1 << 18;
/// Likeness is judged on this many elements, and not for a weight that has fewer than the least.
constexpr int64_t sample_elements = 64;
constexpr int64_t least_sample_elements = 16;
/// Rounding to 4 bits moves a weight by about 0.1, and unrelated ones lie about 1.4 apart.
constexpr double most_alike_distance = 0.3;

class DistanceMeter {
 public:
  void add(std::span<const double> before, std::span<const double> after) {
    for (size_t i = 0; i < before.size(); ++i) {
      const double a = before[i];
      const double b = after[i];
      if (std::isfinite(a) && std::isfinite(b)) {
        largest_ = std::max(largest_, std::abs(a - b));
        error_squares_ += (a - b) * (a - b);
        before_squares_ += a * a;
        after_squares_ += b * b;
      } else if (a != b && !(std::isnan(a) && std::isnan(b))) {
        largest_ = INFINITY;
      }
    }
  }

  Distance distance() const {
    if (largest_ == 0 || std::isinf(largest_)) return {largest_, largest_};
    return {largest_, std::sqrt(error_squares_ / std::max(before_squares_, after_squares_))};
  }

 private:
  double largest_ = 0;
  double error_squares_ = 0;
  double before_squares_ = 0;
  double after_squares_ = 0;
};

Distance distance_between(const Constant& before, const Constant& after) {
  DistanceMeter meter;
  for (int64_t first = 0; first < before.count(); first += piece_elements) {
    const int64_t count = std::min(piece_elements, before.count() - first);
    meter.add(before.piece(first, count).reals(), after.piece(first, count).reals());
  }
  return meter.distance();
}

Constant sample_of(const StoredWeight& weight) {
  return weight.values.piece(0, std::min(weight.values.count(), sample_elements));
}

std::string shape_of(const StoredWeight& weight) { return to_string(weight.values.shape()); }

class Matcher {
 public:
  struct Match {
    size_t before;
    std::string_view by;
  };
  using Keys = std::vector<std::string>;

  Matcher(std::span<const StoredWeight> before, std::span<const StoredWeight> after)
      : matches(after.size()), taken(before.size()), before_(before), after_(after) {}

  /// Pairs the weights that are left, have a key in common and are accepted, in order.
  void pair(std::string_view by, FunctionRef<Keys(const StoredWeight&)> keys_of,
            FunctionRef<bool(const StoredWeight&, const StoredWeight&)> accepts) {
    std::map<std::string, std::list<size_t>> waiting;
    for (size_t old = 0; old < before_.size(); ++old) {
      if (taken[old]) continue;
      for (const std::string& key : keys_of(before_[old])) waiting[key].push_back(old);
    }
    for (size_t fresh = 0; fresh < after_.size(); ++fresh) {
      if (matches[fresh]) continue;
      for (const std::string& key : keys_of(after_[fresh])) {
        std::list<size_t>& list = waiting[key];
        const auto found = std::ranges::find_if(
            list, [&](size_t old) { return !taken[old] && accepts(before_[old], after_[fresh]); });
        if (found == list.end()) continue;
        take(*found, fresh, by);
        list.erase(found);
        break;
      }
    }
  }

  /// Pairs each weight that is left with the nearest one of its shape, if that is near.
  void pair_alike() {
    std::map<std::string, std::map<size_t, std::vector<double>>> waiting;
    for (size_t old = 0; old < before_.size(); ++old) {
      if (taken[old] || before_[old].values.count() < least_sample_elements) continue;
      waiting[shape_of(before_[old])][old] = sample_of(before_[old]).reals();
    }
    for (size_t fresh = 0; fresh < after_.size(); ++fresh) {
      if (matches[fresh]) continue;
      auto& samples = waiting[shape_of(after_[fresh])];
      const std::vector<double> sample = sample_of(after_[fresh]).reals();
      std::pair nearest = {most_alike_distance, before_.size()};
      for (const auto& [old, old_sample] : samples) {
        DistanceMeter meter;
        meter.add(old_sample, sample);
        nearest = std::min(nearest, {meter.distance().relative, old});
      }
      if (samples.erase(nearest.second) != 0) take(nearest.second, fresh, "likeness");
    }
  }

  /// The match of each new weight, and whether each old one has been matched.
  std::vector<std::optional<Match>> matches;
  std::vector<bool> taken;

 private:
  void take(size_t old, size_t fresh, std::string_view by) {
    taken[old] = true;
    matches[fresh] = {old, by};
  }

  std::span<const StoredWeight> before_;
  std::span<const StoredWeight> after_;
};

void pair_all(Matcher& matcher) {
  using Keys = Matcher::Keys;
  using Weight = const StoredWeight&;
  const auto start = [](Weight weight) {
    return Keys{fmt::format("{} {}", shape_of(weight), sample_of(weight).hash())};
  };
  const auto name = [](Weight weight) { return weight.name.empty() ? Keys() : Keys{weight.name}; };
  const auto readers = [](Weight weight) { return weight.readers; };
  const auto layer = [](Weight weight) {
    Keys origins;
    for (const std::string& reader : weight.readers) {
      const size_t end = reader.rfind(", ");
      if (end != std::string::npos && reader.ends_with(" operand 1") &&
          weight.values.shape().size() > 2) {
        origins.push_back(reader.substr(0, end));
      }
    }
    return origins;
  };
  const auto same_shape = [](Weight a, Weight b) { return a.values.shape() == b.values.shape(); };
  const auto any = [](Weight, Weight) { return true; };

  // One file may hold equal values several times, and then their readers tell them apart.
  matcher.pair("contents", start,
               [](Weight a, Weight b) { return a.readers == b.readers && a.values == b.values; });
  matcher.pair("contents", start, [](Weight a, Weight b) { return a.values == b.values; });
  matcher.pair("name", name, same_shape);
  matcher.pair("reader", readers, same_shape);
  matcher.pair_alike();
  matcher.pair("name", name, any);
  matcher.pair("reader", readers, any);
  // On bytes, a transposed convolution is an ordinary one with filters of another shape.
  matcher.pair("reader", layer, any);
}

WeightSummary summary_of(const StoredWeight& weight) {
  return {weight.name,           weight.readers.empty() ? "" : weight.readers.front(),
          weight.readers.size(), weight.values.shape(),
          weight.encoding,       weight.bytes};
}

WeightChange change_between(const StoredWeight& before, const StoredWeight& after,
                            std::string_view matched_by) {
  WeightChange change = {summary_of(before), summary_of(after), matched_by};
  const bool same_shape = before.values.shape() == after.values.shape();
  if (!same_shape) change.changes.emplace_back("shape");
  if (before.encoding != after.encoding) change.changes.emplace_back("encoding");
  if (same_shape && matched_by != "contents") {
    const Distance distance = distance_between(before.values, after.values);
    // Values of one type were not paired by contents, so some bit differs, if only a zero's sign.
    if (distance.largest > 0 || before.values.element() == after.values.element()) {
      change.changes.emplace_back("values");
      change.distance = distance;
    }
  }
  return change;
}

}  // namespace

WeightChanges compare_weights(std::span<const StoredWeight> before,
                              std::span<const StoredWeight> after, bool compare_readers) {
  Matcher matcher(before, after);
  pair_all(matcher);

  WeightChanges result;
  for (size_t old = 0; old < before.size(); ++old) {
    if (!matcher.taken[old]) result.removed.push_back(summary_of(before[old]));
  }
  for (size_t fresh = 0; fresh < after.size(); ++fresh) {
    if (!matcher.matches[fresh]) {
      result.added.push_back(summary_of(after[fresh]));
      continue;
    }
    const auto [old, by] = *matcher.matches[fresh];
    WeightChange change = change_between(before[old], after[fresh], by);
    if (compare_readers &&
        !std::ranges::is_permutation(before[old].readers, after[fresh].readers)) {
      change.changes.emplace_back("readers");
    }
    if (change.changes.empty()) {
      ++result.unchanged;
    } else {
      result.changed.push_back(std::move(change));
    }
  }
  return result;
}

}  // namespace pith
