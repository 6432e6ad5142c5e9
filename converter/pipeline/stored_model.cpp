#include "converter/pipeline/stored_model.h"

#include <fmt/format.h>

namespace pith {

void StoredWeight::add_reader(std::string_view origin, std::string_view op, size_t operand) {
  readers.push_back(
      fmt::format("{}{}{} operand {}", origin, origin.empty() ? "" : ", ", op, operand));
}

}  // namespace pith
