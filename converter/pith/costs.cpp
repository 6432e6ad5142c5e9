// Memory does not rise steadily with the inputs' sizes: bands of rows start at a threshold, kernels
// change their methods, and a padding shrinks as its tensor grows. So small ranges are tried whole,
// and large ones at their ends, at sizes spread through them, and uphill from the worst of those.
// A run at a peak between these falls back on the interpreter's economies, which need less.
#include "converter/pith/costs.h"

#include <algorithm>
#include <bit>
#include <random>
#include <set>

#include "converter/pith/size_ranges.h"
#include "runtime_stub/forecast/forecaster.h"

namespace pith {
namespace {

using Point = SizeRanges::Point;
using Variable = SizeRanges::Variable;

/// The search takes about this many of a forecast's steps, each a microsecond or so.
constexpr uint64_t usual_steps = 40'000;
constexpr uint64_t most_steps = 2'000'000;
constexpr uint64_t least_tries = 32;
constexpr uint64_t most_tries = 1024;
/// At most this many variables are moved one at a time.
constexpr size_t most_singled_out = 8;

/// The most of several forecasts.
class WorstCase {
 public:
  WorstCase(const Model& model, size_t threads)
      : forecaster_(*model.get(), threads), threads_(threads) {}

  /// Returns the bytes for these shapes alone, or nothing if no run takes them.
  std::optional<uint64_t> add(std::span<const Shape> shapes) {
    runtime::Forecast forecast;
    const bool runs = forecaster_.forecast(shapes, {}, forecast).ok();
    all_.steps += forecast.steps;
    if (!runs) return std::nullopt;
    has_run_ = true;
    all_.memory.include(forecast.memory);
    all_.multiply_adds = std::max(all_.multiply_adds, forecast.multiply_adds);
    if (all_.unbounded_at == nullptr) all_.unbounded_at = forecast.unbounded_at;
    if (all_.endless_loop == nullptr) all_.endless_loop = forecast.endless_loop;
    return forecast.memory.total();
  }

  uint64_t steps() const { return all_.steps; }
  bool is_bounded() const { return all_.is_bounded(); }

  StoredModel::Costs costs() const {
    StoredModel::Costs costs = {.threads = threads_};
    const runtime::LoadedModel::Node* open = is_bounded() ? all_.endless_loop : all_.unbounded_at;
    if (open != nullptr) costs.decided_at = *open->origin != '\0' ? open->origin : open->name;
    if (has_run_ && is_bounded()) costs.working_bytes = all_.memory.total();
    if (has_run_ && open == nullptr) costs.multiply_adds = all_.multiply_adds;
    return costs;
  }

 private:
  runtime::Forecaster forecaster_;
  size_t threads_;
  runtime::Forecast all_;
  bool has_run_ = false;
};

class Search {
 public:
  Search(const SizeRanges& ranges, WorstCase& worst)
      : ranges_(ranges), variables_(ranges.variables()), worst_(worst) {
    for (const Variable& variable : variables_) largest_.push_back(variable.most);
  }

  void run() {
    visit(largest_, 0);
    const uint64_t tries =
        std::clamp(usual_steps / std::max<uint64_t>(worst_.steps(), 1), least_tries, most_tries);
    if (count_points() <= static_cast<double>(tries)) return visit_all(largest_, 0);
    visit_ends();
    for (uint64_t turn = 0; turn < tries; ++turn) visit(draw(), turn);
    climb();
  }

 private:
  double count_points() const {
    double count = 1;
    for (const Variable& each : variables_)
      count *= static_cast<double>(each.most - each.least + 1);
    return count;
  }

  /// Returns whether the point needs more than any before it.
  bool visit(Point point, size_t first_to_move) {
    if (!worst_.is_bounded() || (peak_bytes_ && worst_.steps() > most_steps)) return false;
    if (!ranges_.meet_constraints(point, first_to_move) || !visited_.insert(point).second)
      return false;
    const std::optional<uint64_t> bytes = worst_.add(ranges_.shapes_at(point));
    if (bytes <= peak_bytes_) return false;
    peak_bytes_ = bytes;
    peak_ = std::move(point);
    return true;
  }

  void visit_all(Point point, size_t index) {
    if (index == point.size()) {
      visit(point, 0);
      return;
    }
    for (; point[index] >= variables_[index].least; --point[index]) visit_all(point, index + 1);
  }

  void visit_ends() {
    for (size_t i = 0; i < std::min(variables_.size(), most_singled_out); ++i) {
      // Where sizes are bound by a sum, each in turn gives way.
      visit(largest_, i);
      Point point = largest_;
      point[i] = variables_[i].least;
      visit(point, i + 1);
      // Tiles of up to four are filled differently.
      for (int64_t less = 1; less < 4; ++less) {
        point[i] = std::max(variables_[i].most - less, variables_[i].least);
        visit(point, i + 1);
      }
    }
  }

  /// Draws each size as the largest, or evenly, or evenly among the powers of two below it.
  Point draw() {
    Point point;
    for (const auto& [axes, least, most] : variables_) {
      const uint64_t way = dice_() % 3;
      auto width = static_cast<uint64_t>(most - least);
      if (way == 2) width >>= dice_() % (std::bit_width(width) + 1);
      point.push_back(way == 0 ? most : least + static_cast<int64_t>(dice_() % (width + 1)));
    }
    return point;
  }

  /// Lengthens the worst point's sizes in ever shorter strides, up to where the memory drops.
  void climb() {
    for (int halvings = 1; peak_bytes_ && halvings < 12; ++halvings) {
      for (size_t i = 0; i < std::min(variables_.size(), most_singled_out); ++i) {
        for (bool rises = true; rises;) {
          Point point = peak_;
          point[i] =
              std::min(point[i] + std::max<int64_t>(point[i] >> halvings, 1), variables_[i].most);
          rises = visit(point, i + 1);
        }
      }
    }
  }

  const SizeRanges& ranges_;
  const std::vector<Variable>& variables_;
  WorstCase& worst_;
  Point largest_;
  /// Its series is the same on every host, and so is the figure.
  std::mt19937_64 dice_;  // NOLINT(cert-msc51-cpp)
  std::set<Point> visited_;
  Point peak_;
  std::optional<uint64_t> peak_bytes_;
};

}  // namespace

StoredModel::Costs find_costs(const Model& model, size_t threads) {
  const SizeRanges ranges(*model.get());
  if (!ranges.missing().empty())
    return {.threads = threads, .sizes_without_range = ranges.missing()};
  WorstCase worst(model, threads);
  Search(ranges, worst).run();
  StoredModel::Costs costs = worst.costs();
  costs.covers_ranges = !ranges.variables().empty();
  return costs;
}

StoredModel::Costs find_costs(const Model& model, size_t threads, std::span<const Shape> shapes) {
  WorstCase worst(model, threads);
  worst.add(shapes);
  return worst.costs();
}

}  // namespace pith
