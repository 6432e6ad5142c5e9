// Has a decoder work out its mask, its positions and its branch flag from the length of its cache.
#pragma once

#include "converter/onnx/import.h"
#include "converter/steps/decoder.h"

namespace pith {

/// Changes the options that the decoder was imported with, for another import. Its caches then have
/// one length, and its implied inputs are nodes. The decoder's module must outlast that import.
void make_inputs(const Decoder& decoder, ImportOptions& options);

}  // namespace pith
