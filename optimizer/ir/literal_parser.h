// Parses the parts of the IR's text that name no value: sizes, types, constants and attributes.
#pragma once

#include <map>
#include <string>

#include "optimizer/ir/constant.h"
#include "optimizer/ir/scanner.h"
#include "optimizer/ir/type.h"
#include "schema/operators.h"

namespace pith {

class LiteralParser {
 public:
  LiteralParser(Scanner& scanner, SizeAlgebra& sizes) : scanner_(scanner), sizes_(sizes) {}

  Type type();
  Constant constant();
  /// Returns none unless the operator has attributes and a list follows.
  Attributes attributes(Op op);

 private:
  ElementType element();
  Size sum(int depth);
  Size product(int depth);
  Size factor(int depth);
  Size symbol(const std::string& key, std::string_view name);
  int64_t number_among(std::string_view list, std::string_view word);
  AttributeValue attribute_value(const AttributeInfo& attribute);
  Constant made_up(ElementType element, const Shape& shape);

  Scanner& scanner_;
  SizeAlgebra& sizes_;
  std::map<std::string, Size> symbols_;
  uint64_t seed_ = 0;
};

}  // namespace pith
