#include "optimizer/rules/families.h"

namespace pith {

std::vector<Rule> activation_rules() { return {}; }

}  // namespace pith
