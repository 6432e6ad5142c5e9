// The operators on text, all of which are refused.
#include "converter/onnx/importer_table.h"

namespace pith {

std::vector<Importer> strings_importers() {
  constexpr std::string_view reason = "it works on strings. Keep text processing outside the model";
  return {
      {domain::onnx, "RegexFullMatch", 20, nullptr, reason},
      {domain::onnx, "StringConcat", 20, nullptr, reason},
      {domain::onnx, "StringNormalizer", 10, nullptr, reason},
      {domain::onnx, "StringSplit", 20, nullptr, reason},
  };
}

}  // namespace pith
