#include "optimizer/rules/families.h"

namespace pith {

std::vector<Rule> loop_rules() { return {}; }

}  // namespace pith
