#include "optimizer/rules/families.h"

namespace pith {

std::vector<Rule> normalization_rules() { return {}; }

}  // namespace pith
