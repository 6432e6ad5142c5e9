// Bounds the constants that conversion makes, so that a small model cannot ask for much memory.
//
// Comparing a result with its operands is not enough, since those may live on or be read again:
// concat(c, -c) is no larger than its operands, yet doubles c. So each large result is also traced
// back to the model's own tensors, and the elements that those do not account for count as growth.
#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

namespace pith {

class Value;

/// How far folding may enlarge the model, and how far it has, in bytes.
struct FoldBudget {
  /// Returns the growth that a bias counts for, which for an ordinary layer is none.
  static int64_t of_bias(int64_t channels);

  bool allows(int64_t growth) const;
  /// Charges the growth and returns true, if it is allowed.
  bool spend(int64_t growth);

  int64_t result_growth = int64_t{16} << 20;
  int64_t total_growth = int64_t{256} << 20;
  /// Whether to fold operators whose floats the device might round otherwise.
  bool approximate = true;
  int64_t spent = 0;
};

/// Remembers what each folded constant was made from. Any other constant is its own source.
class Provenance {
 public:
  /// The elements of a result that one source accounts for.
  struct Share {
    const Value* source;
    int64_t elements;
  };
  struct Account {
    std::vector<Share> shares;
    /// The elements that no source accounts for.
    int64_t missing;
  };

  /// Accounts for a result of `count` elements from the sources of these constants. A source can
  /// account for each of its elements once in a result, and a few times in all. A `mere_copy`, such
  /// as a transpose, is exempt from the latter: equal copies are merged before they are written.
  Account account(std::span<Value* const> operands, int64_t count, bool mere_copy) const;
  void record(const Value& result, const Account& account, bool mere_copy);

 private:
  std::unordered_map<const Value*, std::vector<const Value*>> sources_;
  /// How many elements each source has accounted for so far.
  std::unordered_map<const Value*, int64_t> drawn_;
};

}  // namespace pith
