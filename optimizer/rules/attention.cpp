#include "optimizer/rules/families.h"

namespace pith {

std::vector<Rule> attention_rules() { return {}; }

}  // namespace pith
