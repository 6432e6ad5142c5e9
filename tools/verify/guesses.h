// Looks for inputs that a reference takes.
#pragma once

#include <optional>
#include <string>

#include "tools/verify/comparison.h"
#include "tools/verify/inputs/categories.h"
#include "tools/verify/inputs/input_generator.h"

namespace pith::verify {

class Guesses {
 public:
  /// What a caller makes of a candidate before the reference runs it.
  enum class Outlook : uint8_t { promising, unfit, hopeless };
  using Screen = std::function<Outlook(const NamedValues& feed)>;

  /// `source` must outlive this. `overrides` fix some sizes and values.
  Guesses(const SourceModel& source, ConvertOptions conversion, const ImportOptions& overrides,
          uint64_t seed);

  size_t set_count() const { return generator_.set_count(); }

  // These complete the `given` inputs. They return a trial that lacks only its origin.

  std::optional<Trial> find(size_t set, NamedValues given, Reference& reference,
                            const Screen& screen = {});
  std::optional<Trial> find_step(size_t step, NamedValues given, Reference& reference);

  /// Returns what the reference said of the first candidate that it refused.
  const std::string& first_refusal() const { return first_refusal_; }

 private:
  std::optional<Trial> search(FunctionRef<NamedValues(size_t candidate)> next,
                              const NamedValues& given, Reference& reference, const Screen& screen);

  const SourceModel& source_;
  SourceModel overridden_;
  InputGenerator generator_;
  CategoryChoice categories_;
  std::string first_refusal_;
};

}  // namespace pith::verify
