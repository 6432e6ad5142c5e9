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

/// A row, which serves from its first opset until that of the operator's next row.
struct Importer {
  std::string_view domain;
  std::string_view name;
  int64_t first_opset = 1;
  void (*import)(NodeImport& node) = nullptr;
  /// A row without a function says here why Pith refuses the operator, and what to try.
  std::string_view refusal = {};
};

/// Returns every row, ordered by domain, name and first opset.
std::span<const Importer> importer_table();

/// Returns null if no row serves that opset.
const Importer* find_importer(std::string_view domain, std::string_view name, int64_t opset);

/// Returns the latest version of a domain that Pith knows, or 0 if it is not ONNX's own.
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

/// Lists each operator that Pith imports or refuses by name, ordered by domain and name.
std::vector<OperatorSupport> operator_support();

}  // namespace pith
