// A loaded node's attributes, spelled as in the IR's text.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime_stub/model/model.h"

namespace pith::cli {

/// Names and values.
std::vector<std::pair<std::string_view, std::string>> attribute_texts(
    const runtime::LoadedModel::Node& node);

}  // namespace pith::cli
