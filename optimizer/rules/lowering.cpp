#include "optimizer/rules/families.h"

namespace pith {

std::vector<Rule> lowering_rules() { return {}; }

}  // namespace pith
