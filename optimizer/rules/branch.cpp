#include "optimizer/rules/families.h"

namespace pith {

std::vector<Rule> branch_rules() { return {}; }

}  // namespace pith
