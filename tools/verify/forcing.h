// Compares the branches and loop bodies that no input reaches, by forcing each to run.
#pragma once

#include <span>

#include "tools/verify/alterations.h"
#include "tools/verify/guesses.h"
#include "tools/verify/record.h"

namespace pith::verify {

struct Forcing {
  /// Forces what `coverage` lacks, on top of an alteration, and then what lies within that.
  void force_unreached(const Alteration& so_far, const Coverage& coverage);
  /// Returns whether the subgraph ran, and its results were compared.
  bool take_forced(const std::string& path, const Alteration& alteration, Comparison& forced);

  Alterations& alterations;
  Guesses& guesses;
  Record& record;
  const Options& options;
  /// These have run, and are tried before any guess.
  std::span<const NamedValues> feeds;
  ReferenceKind kind;
  /// See `Record::add`.
  bool is_conclusive;
  /// The paths of the subgraphs that have run, and of those that forcing was tried on.
  Names reached;
  Names tried = {};
};

}  // namespace pith::verify
