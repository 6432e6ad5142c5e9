#include "tools/calibrate/trial_runner.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "optimizer/ir/queries.h"
#include "tools/tensors/session_values.h"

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
  inner_.excerpt = [](const std::string&, const Constant& whole) { return whole.piece(0, 0); };
  if (probes != nullptr) probes->bind(inner_.session());
}

NamedValues TrialRunner::run(const NamedValues& feed) {
  NamedValues moved = feed;
  for (auto& [name, value] : moved) {
    if (!settings_.channels_last.contains(name)) continue;
    const int64_t rank = std::ssize(value.tensors.front().shape());
    value.tensors = {value.tensors.front().transposed(moving_axis(rank, 1, rank - 1))};
  }
  inner_.run(moved);
  NamedValues answer = outputs();
  size_t bytes = 0;
  bool has_tokens = false;
  for (const auto& [name, value] : answer) {
    for (const Constant& tensor : value.tensors) {
      bytes += tensor.bytes();
      has_tokens |= probes_ == nullptr && is_vocabulary(settings_.facts, name, tensor.shape());
    }
  }
  const auto spent = bytes > most_held_bytes ? std::make_shared<Session>(renew_session()) : nullptr;
  // Nothing reads the answers of a model that is only watched.
  if (probes_ != nullptr) return {};
  // A long text's scores are most of their session's memory, so they keep it and need no copy.
  const bool stays = spent != nullptr && has_tokens && !settings_.takes_excerpts;
  for (auto& [name, value] : answer) {
    for (Constant& tensor : value.tensors) {
      const Constant part = excerpt(name, tensor);
      tensor = stays ? Constant::view(part.element(), part.shape(), part.data(), spent)
                     : Constant::copy(part.element(), part.shape(), part.data());
    }
  }
  return answer;
}

NamedValues TrialRunner::outputs() {
  NamedValues views;
  for (size_t i = 0; i < inner_.model().output_count(); ++i) {
    const pith_port& port = inner_.model().output(i);
    views.emplace(port.name, read_output(inner_.session(), i, port));
  }
  return views;
}

Session TrialRunner::renew_session() {
  Session last = std::exchange(inner_.session(), create_session(inner_.model()));
  if (probes_ != nullptr) probes_->bind(inner_.session());
  return last;
}

Constant TrialRunner::excerpt(const std::string& output, const Constant& whole) const {
  if (!settings_.takes_excerpts) return whole;
  if (settings_.facts.at(output).is_state) return spread_rows(whole, most_of_a_state);
  return is_vocabulary(settings_.facts, output, whole.shape()) ? spread_rows(whole, most_scores)
                                                               : whole;
}

}  // namespace pith::calibrate
