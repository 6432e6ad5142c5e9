#include "optimizer/rules/families.h"

namespace pith {

std::vector<Rule> container_rules() { return {}; }

}  // namespace pith
