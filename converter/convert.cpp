#include "converter/convert.h"

#include <fmt/format.h>

#include <algorithm>

#include "converter/pith/backend.h"
#include "converter/pith/costs.h"
#include "converter/system/contents.h"
#include "converter/weights/roundings.h"

namespace pith {

namespace fs = std::filesystem;

namespace {

/// Holds the roundings that a plan has brought against the model, once they have been applied.
void check_roundings(const fs::path& source, Conversion& conversion) {
  const WeightOptions& options = conversion.options.weights;
  if (!options.source_checksum) return;
  if (checksum_of(conversion.source.files) != *options.source_checksum) {
    throw Error(ErrorKind::invalid,
                "the plan's roundings were made for another model than '{}'. Calibrate again, or "
                "remove the plan's `roundings` line to round to the nearest",
                source.string());
  }
  const size_t used = std::ranges::count(conversion.weights, true, &WeightReport::is_calibrated);
  if (used >= options.roundings->size()) return;
  conversion.source.warnings.push_back(
      fmt::format("only {} of the plan's {} roundings apply, since flags or edits have changed the "
                  "other tensors. Those are rounded to the nearest",
                  used, options.roundings->size()));
}

}  // namespace

void check_request(const fs::path& source, const fs::path& output, const ConvertOptions& options) {
  check_not_overwritten({&source, 1}, output);
  check_output_name(output);
  backend_for(output).check(options);
}

ConvertReport convert(const fs::path& source, const fs::path& output,
                      const ConvertOptions& options) {
  const auto start = std::chrono::steady_clock::now();
  check_request(source, output, options);
  const Backend& backend = backend_for(output);
  Output destination(output, backend.output);

  auto [module, report] = import_source(source, options);
  destination.check_not_over(report.files);
  throw_if_problems(report);

  Conversion conversion = {*module, options, report};
  compile(conversion, backend);
  check_roundings(source, conversion);
  backend.write(conversion, destination);
  destination.commit();
  return {std::move(report),
          std::move(conversion.rule_hits),
          std::move(conversion.weights),
          std::move(conversion.layers),
          std::move(conversion.products),
          std::chrono::steady_clock::now() - start,
          std::move(module)};
}

StoredModel describe_file(const fs::path& path) {
  check_exists(path);
  const Backend& backend = backend_for(path);
  StoredModel model = backend.describe(path);
  model.format = backend.name();
  model.path = path.string();
  model.bytes = total_bytes(path);
  return model;
}

StoredModel describe_with_costs(const fs::path& path, size_t threads) {
  StoredModel model = describe_file(path);
  if (&backend_for(path) == &pith_backend) model.costs = find_costs(load_model(path), threads);
  return model;
}

}  // namespace pith
