// The rows of the table of LiteRT's own rules, by family.
#pragma once

#include <vector>

#include "converter/litert/model/forms.h"
#include "converter/litert/model/pairs.h"
#include "optimizer/decompose/decompositions.h"

namespace pith::litert {

// These keep a quantized graph on bytes, and must see its operators whole:
std::vector<Rule> pairing_rules();
std::vector<Rule> byte_window_rules();
std::vector<Rule> byte_function_rules();
// These keep narrow weights narrow:
std::vector<Rule> weight_rules();
// These rewrite operators in terms of simpler ones:
std::vector<Rule> function_rules();
std::vector<Rule> layer_rules();
std::vector<Rule> window_rules();
std::vector<Rule> image_rules();
std::vector<Rule> detection_rules();
std::vector<Rule> classical_rules();
std::vector<Rule> rank_rules();
// These give operands the forms that LiteRT takes, which the optimizer's rules would undo:
std::vector<Rule> packed_product_rules();
std::vector<Rule> axis_rules();
std::vector<Rule> unpaired_rules();
std::vector<Rule> type_rules();
std::vector<Rule> integer_rules();
std::vector<Rule> cast_rules();
std::vector<Rule> double_rules();
std::vector<Rule> movement_rules();
std::vector<Rule> indexing_rules();

}  // namespace pith::litert
