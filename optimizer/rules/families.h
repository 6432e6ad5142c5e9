// The rows of the rule table, by family. Each family's file ends with its own.
#pragma once

#include <vector>

#include "optimizer/rewrite/rule.h"

namespace pith {

std::vector<Rule> basic_rules();
std::vector<Rule> arithmetic_rules();
std::vector<Rule> branch_rules();
std::vector<Rule> container_rules();
std::vector<Rule> loop_rules();
std::vector<Rule> movement_rules();
std::vector<Rule> padding_rules();
std::vector<Rule> transpose_rules();
std::vector<Rule> size_rules();
std::vector<Rule> activation_rules();
std::vector<Rule> normalization_rules();
std::vector<Rule> attention_rules();
std::vector<Rule> epilogue_rules();
std::vector<Rule> selection_rules();
std::vector<Rule> quantization_rules();
std::vector<Rule> equalization_rules();
std::vector<Rule> lowering_rules();

}  // namespace pith
