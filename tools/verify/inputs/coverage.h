// Which branches and loop bodies a model's runs never enter.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tools/verify/runtimes/runner.h"

namespace pith::verify {

/// Runs an unoptimized copy of the model, with a marker at the start of each subgraph.
class Coverage {
 public:
  explicit Coverage(const Module& imported);

  /// Returns the scope paths of the subgraphs that a run enters, or nothing if it fails.
  std::optional<Names> entered(const NamedValues& feed);
  /// Returns the paths that are not among `reached`. Leaves out the subgraphs within others, and
  /// those that no input can run.
  std::vector<std::string> unreached(const Names& reached) const;

 private:
  struct Subgraph {
    std::string path;
    /// The one that it lies in.
    std::optional<size_t> outer;
  };

  void mark(const Region& region, std::optional<size_t> outer);

  std::vector<Subgraph> subgraphs_;
  std::unique_ptr<PithRunner> runner_;
  Names entered_;
};

}  // namespace pith::verify
