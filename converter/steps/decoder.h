// Recognizes a decoder's ports: its new tokens, its KV caches, and the inputs that follow from
// them.
//
// Names propose those inputs, and the graph rules out those that it uses otherwise, such as a mask
// that is the encoder's.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "optimizer/ir/graph.h"

namespace pith {

/// The axis of the tokens that counts them, after that of the batch.
inline constexpr size_t token_axis = 1;

/// An axis of a state that starts empty, and to which runs add without dropping anything.
struct Cache {
  std::string name;
  Module::State state;
  size_t axis;
  Size length;
  /// The length of its output, on each way on which that is not empty.
  std::vector<Size> next_lengths;
};

std::vector<Cache> find_caches(const Module& module);

/// An input that says nothing but how many tokens there are, and how many came before them.
struct Implied {
  enum class Kind : uint8_t {
    /// Ones, as [batch, past + new].
    mask,
    /// The numbers from `past` on, as [batch, new] or [new].
    positions,
    /// Whether there is a past.
    branch,
  };

  /// Returns the kind that a name proposes.
  static std::optional<Kind> named(std::string_view name);

  std::string name;
  Kind kind;
  Type type;
};

struct Decoder {
  /// The input that holds the new tokens, or their embeddings.
  size_t tokens;
  std::string tokens_name;
  /// The number of new tokens.
  Size added;
  /// There is at least one.
  std::vector<Cache> caches;
  std::vector<Implied> implied;
};

/// The module must have its states, and its caches must not yet grow in place.
std::optional<Decoder> find_decoder(const Module& module);
/// Throws a usage error of --tokens-only instead of returning nothing.
Decoder require_decoder(const Module& module);

/// Returns a module whose states are the likely ones, if it has none and there are any.
std::unique_ptr<Module> with_likely_states(const Module& module);

}  // namespace pith
