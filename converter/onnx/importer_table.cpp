#include "converter/onnx/importer_table.h"

#include <algorithm>
#include <tuple>

namespace pith {

#define PITH_FAMILY(name) std::vector<Importer> name##_importers();
#include "converter/onnx/importer_families.def"
#undef PITH_FAMILY

namespace {

constexpr std::vector<Importer> (*families[])() = {
#define PITH_FAMILY(name) name##_importers,
#include "converter/onnx/importer_families.def"
#undef PITH_FAMILY
};

auto key_of(const Importer& row) { return std::tuple(row.domain, row.name, row.first_opset); }

}  // namespace

std::span<const Importer> importer_table() {
  static const std::vector<Importer> table = [] {
    std::vector<Importer> rows;
    for (const auto family : families) std::ranges::copy(family(), std::back_inserter(rows));
    std::ranges::sort(rows, {}, key_of);
    return rows;
  }();
  return table;
}

const Importer* find_importer(std::string_view domain, std::string_view name, int64_t opset) {
  const auto table = importer_table();
  const auto after = std::ranges::upper_bound(table, std::tuple(domain, name, opset), {}, key_of);
  if (after == table.begin()) return nullptr;
  const Importer& row = *(after - 1);
  return row.domain == domain && row.name == name ? &row : nullptr;
}

int64_t latest_opset(std::string_view domain) {
  if (domain == domain::onnx) return 29;
  if (domain == domain::ml) return 5;
  if (domain == domain::preview || domain == domain::training) return 1;
  return 0;
}

}  // namespace pith
