#include "optimizer/rules/families.h"

namespace pith {

std::vector<Rule> epilogue_rules() { return {}; }

}  // namespace pith
