#include "converter/state/port_name.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <span>

#include "converter/ports/names.h"

namespace pith {
namespace {

using Words = std::vector<std::string>;

// clang-format off
constexpr std::string_view side_words[] = {"in", "input", "out", "output"};
constexpr std::string_view tense_words[] = {"past", "present"};
constexpr std::string_view step_words[] = {
    "final", "init", "initial", "last", "new", "next", "old", "prev", "previous", "updated"};
constexpr std::string_view state_words[] = {
    "c", "carry", "cell", "cn", "gru", "h", "hidden", "history", "hn", "kv", "lstm", "mem",
    "memory", "mems", "rec", "recurrent", "rnn", "ssm"};
constexpr std::string_view store_words[] = {
    "acc", "accumulator", "buf", "buffer", "context", "count", "counter", "ctx", "delay", "ema",
    "offset", "overlap", "processed", "queue", "running", "step", "sum", "tail", "total"};
constexpr std::string_view data_words[] = {
    "audio", "boxes", "data", "embeds", "feat", "feats", "features", "frame", "frames", "ids",
    "image", "images", "img", "latent", "latents", "length", "lengths", "lens", "mask", "mel",
    "photo", "picture", "pixels", "points", "rgb", "sample", "samples", "signal", "spec", "speech",
    "tokens", "video", "wav", "wave", "waveform", "x", "y"};
// clang-format on

bool is_among(std::span<const std::string_view> list, std::string_view word) {
  return std::ranges::count(list, word) > 0;
}

bool is_number(const std::string& word) { return std::isdigit(static_cast<uint8_t>(word[0])) != 0; }

/// "rnnState2_in" has the words "rnn", "state", "2" and "in".
Words words_of(std::string_view name) {
  Words words;
  uint8_t previous = 0;
  for (const uint8_t letter : name) {
    if (std::isalnum(letter)) {
      const bool starts = !std::isalnum(previous) ||
                          !std::isdigit(letter) != !std::isdigit(previous) ||
                          (std::isupper(letter) && std::islower(previous));
      if (starts) words.emplace_back();
      words.back() += static_cast<char>(std::tolower(letter));
    }
    previous = letter;
  }
  return words;
}

void replace_phrase(Words& words, const Words& phrase, const Words& replacement) {
  const auto found = std::ranges::search(words, phrase);
  if (found.empty()) return;
  words.insert(words.erase(found.begin(), found.end()), replacement.begin(), replacement.end());
}

}  // namespace

PortName::PortName(std::string_view name) {
  Words words = words_of(name);
  replace_phrase(words, {"key", "values"}, {});
  // That is what a transformer passes from layer to layer.
  replace_phrase(words, {"hidden", "states"}, {"features"});
  replace_phrase(words, {"last", "hidden", "state"}, {"features"});
  // PyTorch's cells call their first states so.
  replace_phrase(words, {"hx"}, {"h"});
  replace_phrase(words, {"cx"}, {"c"});
  // A last letter may mark the side, as in "r1i" and "r1o".
  if (words.size() > 2 && is_number(words.end()[-2]) &&
      (words.back() == "i" || words.back() == "o")) {
    words.back() = "next";
  }

  for (const std::string& word : words) {
    if (is_number(word)) {
      numbers.push_back(std::strtoull(word.c_str(), nullptr, 10));
    } else if (is_among(tense_words, word)) {
      says_state = true;
    } else if (is_among(step_words, word)) {
      says_step = true;
    } else if (!is_among(side_words, word)) {
      stem += word;
      says_state |= is_among(state_words, word) || mentions(word, {"state", "cache"});
      says_store |= is_among(store_words, word);
      says_data |= is_among(data_words, word);
    }
  }
  // "input_buffer" is as likely to be what an app fills, so only the graph can speak for it.
  if (stem == "buffer" || stem == "buf") says_store = false;
  if (!stem.empty()) return;
  if (says_state) stem = "cache";
  says_data = !says_state && !says_step;
}

}  // namespace pith
