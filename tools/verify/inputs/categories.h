// Gives generated inputs the categories that a model's encoders know, column by column.
//
// Exporters join and split columns on the way to an encoder. So each element of the inputs is given
// a number of its own, and a run of the graph up to the encoders shows which of them it reaches.
#pragma once

#include <cstdint>
#include <random>

#include "tools/verify/source/source_model.h"

namespace pith::verify {

class CategoryChoice {
 public:
  /// The model must outlive it.
  CategoryChoice(const SourceModel& model, uint64_t seed) : model_(model), random_(seed) {}

  /// Replaces the elements that reach an encoder, in all inputs but the `given` ones.
  /// If `with_unknown` is set, some become unknown categories, where that encoder takes them. A
  /// later one may not.
  NamedValues fill(NamedValues feed, const NamedValues& given, bool with_unknown);

 private:
  const SourceModel& model_;
  std::mt19937_64 random_;
};

}  // namespace pith::verify
