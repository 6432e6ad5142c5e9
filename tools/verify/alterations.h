// Alters a source and its converted file in the same way, so that they can still be compared.
//
// A file that has the very bytes which the source converts to is stood for by the conversion of the
// altered source, in any format. Any other .pith file is read back into the IR, and altered there.
#pragma once

#include <memory>
#include <optional>

#include "converter/onnx/alteration.h"
#include "tools/verify/comparison.h"

namespace pith::verify {

/// The file is of another format than Pith's, and not what its source converts to.
struct Unalterable : Error {
  Unalterable() : Error(ErrorKind::unsupported, "the file is not what the model now converts to") {}
};

class Alterations {
 public:
  /// All of these must outlive it.
  Alterations(const SourceModel& source, const std::filesystem::path& file,
              const ConvertOptions& conversion, const Budgets& budgets)
      : source_(source), file_(file), conversion_(conversion), budgets_(budgets) {}

  /// Throws an `Error` if the altered source does not convert, or the file cannot be altered.
  std::unique_ptr<Comparison> compare(const Alteration& alteration, ReferenceKind kind);

  /// Rules may have merged or removed the nodes that an alteration names. Returns whether that is
  /// why a trial went wrong: whether it does so with a new conversion in the file's place too.
  bool is_to_blame(const Alteration& alteration, Comparison& comparison, const Trial& trial);

 private:
  const std::filesystem::path& new_conversion();
  bool is_new();

  const SourceModel& source_;
  const std::filesystem::path& file_;
  const ConvertOptions& conversion_;
  const Budgets& budgets_;
  ScratchFolder folder_;
  std::filesystem::path new_conversion_;
  std::optional<bool> is_new_;
};

}  // namespace pith::verify
