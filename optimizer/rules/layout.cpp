#include "optimizer/rules/families.h"

namespace pith {

std::vector<Rule> layout_rules() { return {}; }

}  // namespace pith
