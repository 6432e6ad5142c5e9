#include "tools/verify/judging/spread.h"

#include <algorithm>
#include <cmath>

#include "tools/verify/judging/difference.h"
#include "tools/verify/judging/pieces.h"

namespace pith::verify {
namespace {

/// A few runs seldom show how far a value can move.
constexpr double margin = 8;

/// Some kernels take what is subnormal for 0.
double least_normal(ElementType element) {
  return !is_real(element) ? 0 : element == ElementType::f16 ? 0x1p-14 : 0x1p-125;
}

}  // namespace

bool Spread::add(const NamedValues& noisy) {
  ++runs_;
  for (const auto& [name, value] : noisy) {
    Output& output = outputs_[name];
    if (!output.latest) {
      output.latest = value;
      continue;
    }
    output.changes_form |= !are_alike(value, *output.latest);
    const PortValue& expected = expected_.at(name);
    if (are_alike(value, expected) && are_alike(*output.latest, expected)) output.measure(value);
    if (are_alike(value, expected)) output.latest = value;
  }
  return std::ranges::all_of(
      noisy, [&](const auto& each) { return are_alike(each.second, expected_.at(each.first)); });
}

void Spread::Output::measure(const PortValue& value) {
  distances.resize(value.tensors.size());
  for (size_t t = 0; t < value.tensors.size(); ++t) {
    distances[t].resize(value.tensors[t].count());
    for (Pieces piece(value.tensors[t], latest->tensors[t]); piece.next();) {
      for (int64_t i = 0; i < piece.count(); ++i) {
        changes_form |= std::isfinite(piece.a[i]) != std::isfinite(piece.b[i]);
        float& distance = distances[t][piece.first + i];
        distance = std::max(distance, static_cast<float>(std::abs(piece.a[i] - piece.b[i])));
      }
    }
  }
}

void Spread::add_failure() {
  ++runs_;
  for (const auto& [name, value] : expected_) outputs_[name].changes_form = true;
}

bool Spread::covers(const std::string& name) const {
  return runs_ > 0 && !outputs_.at(name).distances.empty();
}

bool Spread::changes_form(const std::string& name) const {
  return runs_ > 0 && outputs_.at(name).changes_form;
}

Spread::Outliers Spread::outliers(const std::string& name, const PortValue& actual,
                                  double tolerance, double step) const {
  Outliers found = {.is_swamped = covers(name)};
  double worst = 1;
  for (size_t t = 0; t < actual.tensors.size(); ++t) {
    const Constant& expected = expected_.at(name).tensors[t];
    const float* distances = covers(name) ? outputs_.at(name).distances[t].data() : nullptr;
    const double floor = std::max(least_normal(expected.element()), step);
    std::optional<int64_t> where;
    for (Pieces piece(actual.tensors[t], expected); piece.next();) {
      for (int64_t i = 0; i < piece.count(); ++i) {
        const double noise = distances != nullptr ? margin * distances[piece.first + i] : 0;
        found.is_swamped &= !(std::abs(piece.b[i]) > noise);
        const double gap = std::abs(piece.a[i] - piece.b[i]);
        const double allowance = tolerance * std::abs(piece.b[i]) + noise + floor;
        if (!(gap > allowance)) continue;
        ++found.count;
        if (found.count == 1 || gap > worst * allowance)
          std::tie(worst, where) = std::pair(gap / allowance, piece.first + i);
      }
    }
    if (where) found.worst = inequality(actual.tensors[t], expected, *where);
  }
  return found;
}

}  // namespace pith::verify
