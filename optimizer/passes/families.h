// The rows of the rule table that are passes over the whole graph.
#pragma once

#include <vector>

#include "optimizer/rewrite/rule.h"

namespace pith {

std::vector<Rule> sharing_rules();
std::vector<Rule> size_chain_rules();
std::vector<Rule> layout_rules();

}  // namespace pith
