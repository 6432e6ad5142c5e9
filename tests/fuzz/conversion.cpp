#include "tests/fuzz/conversion.h"

#include <stdexcept>

#include "converter/pith/backend.h"
#include "converter/pith/writer.h"
#include "tests/fuzz/bounded_run.h"

namespace pith::fuzz {

void convert_and_run(Module& module) {
  constexpr size_t largest_file = size_t{1} << 20;
  prepare_for_writing(module, {});
  std::vector<std::byte> file;
  write_pith(module, {}, [&](std::span<const std::byte> bytes) {
    if (file.size() + bytes.size() > largest_file) throw Error(ErrorKind::system, "it is full");
    file.insert(file.end(), bytes.begin(), bytes.end());
  });
  const Result<Model> model = Model::load(file, {.verify_checksum = true});
  if (!model) throw std::logic_error("a converted file does not load: " + model.message());
  run_bounded(*model);
}

}  // namespace pith::fuzz
