// How models that run one after another are joined, which their ports' names decide.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

namespace pith {

struct Composition {
  struct Stage {
    /// The name that messages use.
    std::string name;
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;
  };

  /// One of a stage's inputs or outputs.
  struct Port {
    bool operator==(const Port&) const = default;

    size_t stage;
    size_t index;
  };

  /// An input that is not the caller's to give.
  struct Link {
    Port input;
    /// An earlier stage's output, or else its input of the same name.
    Port source;
    bool is_output;
  };

  /// The name of an output, by that of an input which it feeds.
  using Wires = std::map<std::string, std::string>;

  /// An input takes the latest earlier output that a wire names for it, or else the one of its own
  /// name that is left. From `main` on, a stage that has no such input takes the first output that
  /// is left as its first. Throws a usage error.
  Composition(std::span<const Stage> stages, size_t main, const Wires& wires);

  std::vector<Link> links;
  /// The inputs of the joined model.
  std::vector<Port> inputs;
  /// The outputs that no later stage takes. A stage's own replace the first one that it took.
  std::vector<Port> outputs;
};

}  // namespace pith
