#include "converter/convert.h"

#include "converter/pith/backend.h"
#include "converter/pith/costs.h"
#include "converter/system/contents.h"
#include "converter/weights/roundings.h"

namespace pith {

namespace fs = std::filesystem;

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
  const std::optional<uint64_t> expected = options.weights.source_checksum;
  if (expected && checksum_of(report.files) != *expected) {
    throw Error(ErrorKind::invalid,
                "the plan's roundings were made for another model than '{}'. Calibrate again, or "
                "remove the plan's `roundings` line to round to the nearest",
                source.string());
  }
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
