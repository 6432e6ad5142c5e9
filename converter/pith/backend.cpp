#include "converter/pith/backend.h"

#include "converter/pipeline/pipeline.h"
#include "converter/pith/bytes/lowering.h"
#include "converter/pith/description.h"
#include "converter/pith/integer_products.h"
#include "converter/pith/writer.h"
#include "converter/weights/uses.h"
#include "optimizer/passes/close_regions.h"
#include "optimizer/passes/grow_in_place.h"
#include "optimizer/passes/narrow_caches.h"
#include "optimizer/passes/sliding_windows.h"
#include "optimizer/rewrite/driver.h"

namespace pith {
namespace {

void check(const ConvertOptions& options) {
  if (options.cache && options.states.empty()) {
    throw Error(ErrorKind::usage,
                "--cache narrows the KV caches that a session keeps, so it needs --state");
  }
  if (options.whole_cache && options.states.empty()) {
    throw Error(ErrorKind::usage, "--whole-cache needs --state");
  }
  if (options.channels_last.empty()) return;
  throw Error(ErrorKind::usage, "--channels-last is only for a .tflite file");
}

void lower(Conversion& conversion) {
  lower_integer_products(conversion.module);
  round_inputs_where_allowed(conversion.module, conversion.options.optimize);
  add_hits(conversion.rule_hits, bytes::lower(conversion.module, conversion.options.optimize));
  dequantize_for_plain_readers(conversion.module);
  grow_states_in_place(conversion.module);
  if (const std::optional<ElementType> element = conversion.options.cache) {
    narrow_caches(conversion.module, *element, conversion.source.warnings);
  }
  if (!conversion.options.whole_cache) slide_windows(conversion.module);
  close_regions(conversion.module);
}

void write(Conversion& conversion, Output& output) {
  write_pith(
      conversion.module, {canonical_text(conversion.options), conversion.source.labels},
      [&](std::span<const std::byte> bytes) { output.file().write(bytes); },
      conversion.options.while_writing);
}

}  // namespace

const Backend pith_backend = {
    .extension = ".pith",
    .check = check,
    .lower = lower,
    .write = write,
    .describe = [](const std::filesystem::path& path) { return describe(load_model(path)); },
    .read_weights =
        [](const std::filesystem::path& path) { return read_weights(load_model(path)); },
};

void prepare_for_writing(Module& module, const OptimizeOptions& options) {
  const ConvertOptions only_optimizing = {.optimize = options,
                                          .halves = {.use = HalfOptions::Use::never}};
  ImportReport source;
  Conversion conversion = {module, only_optimizing, source};
  compile(conversion, pith_backend);
}

}  // namespace pith
