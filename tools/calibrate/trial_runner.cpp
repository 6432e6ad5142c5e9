#include "tools/calibrate/trial_runner.h"

#include <algorithm>
#include <ranges>

#include "optimizer/ir/queries.h"

namespace pith::calibrate {
namespace {

constexpr int64_t most_scores = int64_t{1} << 23;
constexpr int64_t most_of_a_state = int64_t{1} << 15;
/// A session with larger outputs gives its memory back after each run, so that of two trials that
/// take turns, only one holds any.
constexpr size_t most_held_bytes = size_t{64} << 20;

/// Keeps the rank.
Constant spread_rows(const Constant& whole, int64_t most_elements) {
  if (whole.count() <= most_elements) return whole;
  const int64_t width = whole.shape().back();
  const int64_t rows = whole.count() / width;
  const int64_t kept = std::max<int64_t>(most_elements / width, 1);
  Shape shape(whole.shape().size(), 1);
  shape[0] = kept;
  shape.back() = width;
  const size_t row_bytes = width * size_of(whole.element());
  std::vector<std::byte> bytes(kept * row_bytes);
  for (int64_t i = 0; i < kept; ++i) {
    whole.read((2 * i + 1) * rows / (2 * kept) * width, width, &bytes[i * row_bytes]);
  }
  return Constant::copy(whole.element(), shape, bytes.data());
}

}  // namespace

bool is_vocabulary(const Facts& facts, const std::string& output, const Shape& shape) {
  // No layer within a model is as wide, so these are logits whatever their name.
  constexpr int64_t surely_tokens = 1 << 14;
  const verify::OutputFacts& own = facts.at(output);
  if (own.is_state || shape.empty()) return false;
  if (!own.has_classes) {
    return own.reading.meaning == verify::Meaning::logits && shape.back() >= surely_tokens;
  }
  return shape.size() > 2 || shape.back() >= surely_tokens ||
         std::ranges::any_of(facts | std::views::values, &verify::OutputFacts::is_state);
}

TrialRunner::TrialRunner(const Module& closed, const TrialSettings& settings, Probes* probes)
    : inner_(closed), settings_(settings), probes_(probes) {
  inner_.excerpt = std::bind_front(&TrialRunner::excerpt, this);
  if (probes != nullptr) probes->bind(inner_.session());
}

NamedValues TrialRunner::run(const NamedValues& feed) {
  NamedValues moved = feed;
  for (auto& [name, value] : moved) {
    if (!settings_.channels_last.contains(name)) continue;
    const int64_t rank = std::ssize(value.tensors.front().shape());
    value.tensors = {value.tensors.front().transposed(moving_axis(rank, 1, rank - 1))};
  }
  output_bytes_ = 0;
  NamedValues answer = inner_.run(moved);
  if (output_bytes_ > most_held_bytes) {
    inner_.session() = create_session(inner_.model());
    if (probes_ != nullptr) probes_->bind(inner_.session());
  }
  return answer;
}

Constant TrialRunner::excerpt(const std::string& output, const Constant& whole) {
  output_bytes_ += whole.bytes();
  // Nothing reads the answers of a model that is only watched.
  if (probes_ != nullptr) return whole.piece(0, 0);
  if (!settings_.takes_excerpts) return whole;
  if (settings_.facts.at(output).is_state) return spread_rows(whole, most_of_a_state);
  return is_vocabulary(settings_.facts, output, whole.shape()) ? spread_rows(whole, most_scores)
                                                               : whole;
}

}  // namespace pith::calibrate
