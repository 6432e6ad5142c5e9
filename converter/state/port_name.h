// Reads what a port's name hints about state.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace pith {

struct PortName {
  explicit PortName(std::string_view name);

  /// Its words, without numbers and those that say on which side of a run it stands. Both
  /// "past_key_values.3.key" and "present.3.key" have the stem "key".
  std::string stem;
  std::vector<uint64_t> numbers;

  /// It has a word such as "cache" or "state".
  bool says_state = false;
  /// It has one such as "next" or "prev", which also suits the frames of a video.
  bool says_step = false;
  /// It has one such as "buffer" or "total", which also suits what an app fills itself.
  bool says_store = false;
  /// It has one such as "image" or "audio", or none besides "input" or "output".
  bool says_data = false;
};

}  // namespace pith
