#include "optimizer/rules/families.h"

namespace pith {

std::vector<Rule> sharing_rules() { return {}; }

}  // namespace pith
