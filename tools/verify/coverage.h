// Which branches and loop bodies a model's runs never enter.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tools/verify/runner.h"

namespace pith::verify {

/// Runs an unoptimized copy of the model, with a marker at the start of each subgraph.
class Coverage {
 public:
  explicit Coverage(const Module& imported);

  void run(const NamedValues& feed);
  /// Returns scope paths. Leaves out the subgraphs within others, and those that no input can run.
  std::vector<std::string> unreached() const;

 private:
  struct Subgraph {
    std::string path;
    /// The one that it lies in.
    std::optional<size_t> outer;
    bool reached = false;
  };

  void mark(const Region& region, std::optional<size_t> outer);

  std::vector<Subgraph> subgraphs_;
  std::unique_ptr<PithRunner> runner_;
};

}  // namespace pith::verify
