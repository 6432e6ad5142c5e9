// The forms that the values of conversion flags take. Each parses into a field of the options, and
// prints that field so that it parses back. A field at its default prints nothing.
#pragma once

#include <optional>

#include "converter/options/options.h"

namespace pith::syntax {

/// A flag with all the values that it was given, of which there is at least one.
struct Given {
  /// Reads the values as NAME=VALUE. A name may hold any character, so the last "=" divides.
  std::map<std::string, std::string> settings() const;
  int64_t integer(std::string_view text, int64_t least, int64_t most,
                  std::string_view noun = "value") const;

  const Flag& flag;
  std::span<const std::string> values;
  /// The folder that relative paths start from.
  std::filesystem::path folder;
};

/// The values with which a flag is recorded. A switch that is on has one empty value.
using Printed = std::vector<std::string>;

template <class Field>
struct Syntax {
  void (*parse)(const Given& given, Field& field);
  Printed (*print)(const Field& field, const Field& by_default);
};

extern const Syntax<bool> on_or_off;
extern const Syntax<std::optional<int64_t>> count;
extern const Syntax<int64_t> mebibytes;
/// These three take one value for each use of the flag.
extern const Syntax<std::vector<std::string>> names;
extern const Syntax<std::set<std::string>> name_set;
extern const Syntax<std::vector<std::filesystem::path>> paths;
/// This one takes lists with commas, in any order.
extern const Syntax<std::vector<std::string>> name_list;
extern const Syntax<std::map<std::string, std::string>> settings;

extern const Syntax<Math> math;
extern const Syntax<ImportOptions> shapes;
extern const Syntax<ImportOptions> dimensions;
using Images = std::map<std::string, ImageOptions>;
extern const Syntax<Images> pixels;
extern const Syntax<Images> means;
extern const Syntax<Images> scales;
extern const Syntax<StateOptions> states;
extern const Syntax<WeightOptions> weights;
extern const Syntax<bool> activations;
using Precisions = std::map<std::string, Precision>;
extern const Syntax<Precisions> precisions;
/// This one reads a file of `precisions`, which then prints them.
extern const Syntax<Precisions> quantization_config;

}  // namespace pith::syntax
