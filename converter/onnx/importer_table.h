// Which function imports which ONNX operator. Each file in importers/ lists its own rows.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace pith {

class NodeImport;

namespace domain {
inline constexpr std::string_view onnx = "ai.onnx";
inline constexpr std::string_view ml = "ai.onnx.ml";
inline constexpr std::string_view preview = "ai.onnx.preview";
inline constexpr std::string_view training = "ai.onnx.preview.training";
inline constexpr std::string_view microsoft = "com.microsoft";
}  // namespace domain

/// Serves from its first opset until that of the operator's next row.
struct Importer {
  std::string_view domain;
  std::string_view name;
  int64_t first_opset = 1;
  void (*import)(NodeImport& node) = nullptr;
  /// Where there is no function: why Pith refuses the operator, and what to try.
  std::string_view refusal = {};
};

/// Every row, ordered by domain, name and first opset.
std::span<const Importer> importer_table();

/// Null if no row serves that opset.
const Importer* find_importer(std::string_view domain, std::string_view name, int64_t opset);

/// The latest version of a domain that Pith knows, or 0 for a domain that is not ONNX's own.
int64_t latest_opset(std::string_view domain);

struct OperatorSupport {
  enum class Way : uint8_t { importer, function_body, refused };

  std::string domain;
  std::string name;
  int64_t first_opset = 1;
  int64_t last_opset = 1;
  Way way = Way::importer;
  std::string refusal;
};

/// One entry for each operator that Pith imports or refuses by name, ordered by domain and name.
std::vector<OperatorSupport> operator_support();

std::vector<Importer> activation_importers();
std::vector<Importer> attention_importers();
std::vector<Importer> cast_importers();
std::vector<Importer> constants_importers();
std::vector<Importer> control_flow_importers();
std::vector<Importer> convolution_importers();
std::vector<Importer> elementwise_importers();
std::vector<Importer> image_importers();
std::vector<Importer> indexing_importers();
std::vector<Importer> linear_attention_importers();
std::vector<Importer> logic_importers();
std::vector<Importer> loss_importers();
std::vector<Importer> matrix_importers();
std::vector<Importer> microsoft_importers();
std::vector<Importer> microsoft_attention_importers();
std::vector<Importer> microsoft_quantization_importers();
std::vector<Importer> ml_importers();
std::vector<Importer> ml_models_importers();
std::vector<Importer> ml_trees_importers();
std::vector<Importer> movement_importers();
std::vector<Importer> normalization_importers();
std::vector<Importer> pooling_importers();
std::vector<Importer> quantization_importers();
std::vector<Importer> random_importers();
std::vector<Importer> recurrent_importers();
std::vector<Importer> reduction_importers();
std::vector<Importer> resize_importers();
std::vector<Importer> sequence_importers();
std::vector<Importer> shape_importers();
std::vector<Importer> signal_importers();
std::vector<Importer> strings_importers();
std::vector<Importer> training_importers();
std::vector<Importer> vendor_importers();

}  // namespace pith
