#include "optimizer/rules/families.h"

namespace pith {

std::vector<Rule> size_rules() { return {}; }

}  // namespace pith
