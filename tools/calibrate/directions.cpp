#include "tools/calibrate/directions.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace pith::calibrate {
namespace {

constexpr size_t most_directions = 6;
/// What all channels share is also shared by neighbouring positions, and so averages out less.
constexpr double coherence = 4;
/// A direction is worth its line in a plan if it varies this much more than a channel does.
constexpr double least_variance = 4;

using Vector = std::vector<double>;

double dot(const Vector& a, const Vector& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

void add_multiple(Vector& sum, double factor, const Vector& term) {
  for (size_t i = 0; i < sum.size(); ++i) sum[i] += factor * term[i];
}

std::vector<Vector> centred(const RowExcerpt& excerpt) {
  std::vector<Vector> rows;
  Vector sum(excerpt.width);
  for (size_t first = 0; first < excerpt.elements.size(); first += excerpt.width) {
    const float* row = &excerpt.elements[first];
    add_multiple(sum, 1, rows.emplace_back(row, row + excerpt.width));
  }
  for (Vector& row : rows) add_multiple(row, -1.0 / static_cast<double>(rows.size()), sum);
  return rows;
}

/// Takes the first component out of the rows by power iteration. Its square is what they lose.
Vector extract_component(std::vector<Vector>& rows) {
  Vector unit = std::ranges::max(rows, {}, [](const Vector& row) { return dot(row, row); });
  double length = 0;
  for (int step = 0; step < 8; ++step) {
    Vector next(unit.size());
    for (const Vector& row : rows) add_multiple(next, dot(row, unit), row);
    length = std::sqrt(dot(next, next));
    if (length == 0) return next;
    std::ranges::transform(next, unit.begin(), [&](double x) { return x / length; });
  }
  for (Vector& row : rows) add_multiple(row, -dot(row, unit), unit);
  for (double& x : unit) x *= std::sqrt(length);
  return unit;
}

}  // namespace

std::vector<float> principal_directions(const RowExcerpt& excerpt) {
  std::vector<Vector> rows = centred(excerpt);
  std::vector<Vector> components;
  while (components.size() < std::min(most_directions, excerpt.width / 2)) {
    components.push_back(extract_component(rows));
  }
  double rest = 0;
  for (const Vector& row : rows) rest += dot(row, row) / static_cast<double>(excerpt.width);
  std::vector<float> directions;
  for (const Vector& component : components) {
    const double variance = dot(component, component);
    // Other inputs leave the directions more than the samples do.
    rest = std::max(rest, variance / 1024);
    if (!(variance > least_variance * rest)) break;
    for (const double x : component) {
      directions.push_back(static_cast<float>(x * std::sqrt(coherence / rest)));
    }
  }
  return directions;
}

}  // namespace pith::calibrate
