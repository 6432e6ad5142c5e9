#include "converter/onnx/importer_table.h"

#include <algorithm>
#include <tuple>

namespace pith {

std::vector<Importer> experimental_importers();
std::vector<Importer> gguf_importers();
std::vector<Importer> packing_importers();

namespace {

constexpr std::vector<Importer> (*families[])() = {
    activation_importers,
    attention_importers,
    cast_importers,
    constants_importers,
    control_flow_importers,
    convolution_importers,
    elementwise_importers,
    experimental_importers,
    gguf_importers,
    image_importers,
    indexing_importers,
    linear_attention_importers,
    logic_importers,
    loss_importers,
    matrix_importers,
    microsoft_importers,
    microsoft_attention_importers,
    microsoft_quantization_importers,
    ml_importers,
    ml_models_importers,
    ml_trees_importers,
    movement_importers,
    normalization_importers,
    packing_importers,
    pooling_importers,
    quantization_importers,
    random_importers,
    recurrent_importers,
    reduction_importers,
    resize_importers,
    sequence_importers,
    shape_importers,
    signal_importers,
    strings_importers,
    training_importers,
    vendor_importers,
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
