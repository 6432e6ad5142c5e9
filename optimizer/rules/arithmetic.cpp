#include "optimizer/rules/families.h"

namespace pith {

std::vector<Rule> arithmetic_rules() { return {}; }

}  // namespace pith
