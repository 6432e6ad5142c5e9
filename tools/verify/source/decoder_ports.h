// What --tokens-only and --last-position do to a decoder's ports, carried out by hand for a
// reference that runs the source as it is.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "converter/onnx/submodel.h"
#include "converter/options/options.h"
#include "converter/steps/decoder.h"

namespace pith::verify {

/// The inputs that the file makes for itself. Without --tokens-only there are none.
class MadeInputs {
 public:
  MadeInputs(const std::filesystem::path& path, const ConvertOptions& conversion);

  /// Returns them as they go with the feed's tokens and caches. A cache that is absent is empty.
  NamedValues for_feed(const NamedValues& feed) const;
  /// Returns the name of the input that holds the tokens, or "".
  std::string tokens() const { return decoder_ ? decoder_->tokens_name : ""; }

 private:
  /// It owns the sizes that the decoder speaks of.
  std::shared_ptr<const Module> unchanged_;
  std::optional<Decoder> decoder_;
};

/// Slices the outputs that --last-position does, at the very end, and returns their names.
Names slice_last_position(Module& module);

/// Leaves those of the outputs that are named with their last position.
void slice_last_position(NamedValues& outputs, const Names& names);

}  // namespace pith::verify
