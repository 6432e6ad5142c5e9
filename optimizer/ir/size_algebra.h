// Symbolic sizes: interned polynomials, in one normal form, over symbols and over opaque terms for
// floor division, min, max, broadcast, comparison and selection. Arithmetic is that of `Size`.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "runtime_stub/base/size.h"

namespace pith {

/// Makes a module's symbols, and owns every expression over them.
class SizeAlgebra {
 public:
  /// A point in time, to tell later symbols from earlier ones.
  enum class Mark : uint32_t {};

  SizeAlgebra();
  ~SizeAlgebra();

  /// Makes a symbol for the size of an axis. Symbols of one name are distinct, since models reuse
  /// names carelessly.
  Size dimension(std::string_view name = {}, int64_t least = 0);
  /// Makes a symbol for an integer that the data holds. Arithmetic on it might wrap.
  Size datum();
  /// Returns `size` itself, or if it involves data, the one dimension symbol that stands for it.
  Size as_dimension(Size size);

  Mark mark() const;

  class State;

 private:
  std::unique_ptr<State> state_;
};

/// Returns "" unless `size` is a named symbol.
std::string_view name_of(Size size);

bool involves_data(Size size);
bool involves_symbol_since(Size size, SizeAlgebra::Mark mark);

/// Returns `dividend / divisor`, if the polynomials divide without a remainder.
std::optional<Size> exact_quotient(Size dividend, Size divisor);

/// The last step in computing a size.
struct SizeOperation {
  SizeStep step;
  std::vector<Size> operands;
};

/// Returns nothing for a constant or a symbol.
std::optional<SizeOperation> last_operation(Size size);

/// Numbers that stand in for symbolic sizes.
using SizeGuesses = std::unordered_map<const SizeExpression*, int64_t>;

/// Works a size out from `guesses`, and adds to them. What they leave open counts as `fallback`.
int64_t guess_size(Size size, SizeGuesses& guesses, int64_t fallback);

}  // namespace pith
