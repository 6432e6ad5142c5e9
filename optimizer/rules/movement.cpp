#include "optimizer/rules/families.h"

namespace pith {

std::vector<Rule> movement_rules() { return {}; }

}  // namespace pith
