// Gives one generated input its elements.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "tools/verify/inputs/input_roles.h"
#include "tools/verify/inputs/size_choice.h"
#include "tools/verify/inputs/textures.h"

namespace pith::verify {

class ValueChoice {
 public:
  /// All of these must outlive it.
  ValueChoice(const Value& input, const std::string& name, const InputRole& role,
              const Style& style, const SizeChoice& sizes);

  Constant tensor(const Shape& shape);

 private:
  /// A function of an element's place along all axes but the last, and along the last.
  using Rule = std::function<double(int64_t row, int64_t column)>;

  /// Returns an empty rule where the elements are amounts.
  Rule rule_for(const Shape& shape);
  Rule integer_rule(const Shape& shape);
  Rule between(int64_t least, int64_t count);
  int64_t switch_value();
  std::vector<double> amounts(const Shape& shape);

  const Value& input_;
  const std::string& name_;
  const InputRole& role_;
  const Style& style_;
  int64_t past_;
  std::optional<int64_t> bound_;
  Draws draws_;
};

}  // namespace pith::verify
