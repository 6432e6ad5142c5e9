#include "tools/verify/alterations.h"

#include <fmt/format.h>

#include "converter/pith/backend.h"
#include "converter/pith/reader.h"
#include "converter/system/contents.h"
#include "optimizer/ir/formula.h"
#include "optimizer/rewrite/rewriter.h"

namespace pith::verify {
namespace {

namespace fs = std::filesystem;

void fix_draws(Node& random, std::string_view key) {
  Builder builder(random);
  const Formula shape(builder, random.input(0));
  const Constant table = fixed_draws(random.attributes().choice<Distribution>("distribution"), key);
  const Formula places = shape.reduce(Op::reduce_prod, {0}, true).iota();
  const Formula draws =
      shape.constant(table).gather(places.apply(Op::rem, {shape.integers({table.count()})}));
  random.output().replace_uses_with(draws.reshape({shape}).cast(random.output().element()));
  random.erase();
}

void force(Node& node) {
  Rewriter rewriter(node, Tier::exact);
  if (node.op() == Op::if_ || node.op() == Op::select) {
    node.set_input(0, &rewriter.emit(Op::not_, {node.input(0)}));
  } else if (node.op() == Op::while_ && !node.region(1).fails()) {
    rewriter.replace(node, rewriter.inline_region(node.region(1), node.inputs()));
  }
}

std::unique_ptr<Runner> altered_runner(const fs::path& file, const Module& source,
                                       const Alteration& alteration) {
  const std::unique_ptr<Module> module = read_graph(load_model(file)).module;
  std::vector<Node*> nodes;
  walk(module->body(), [&](Node& node) { nodes.push_back(&node); });
  for (Node* node : nodes) {
    if (node->erased() || node->origins.empty()) continue;
    const std::string_view key = node_key(node->origins.front());
    if (alteration.fixes_draws && node->op() == Op::random) fix_draws(*node, key);
    if (alteration.forced.contains(key)) force(*node);
  }
  auto runner = std::make_unique<PithRunner>(*module);
  runner->byte_ports = {file, source};
  return runner;
}

}  // namespace

std::unique_ptr<Comparison> Alterations::compare(const Alteration& alteration, ReferenceKind kind) {
  const Backend& backend = backend_for(file_);
  const bool is_pith = &backend == &pith_backend;
  // No rule touches a random node, so there the file itself can be judged.
  const bool alters_file = is_pith && (alteration.forced.empty() || !is_new());
  if (!alters_file && !is_new()) throw Unalterable();

  auto folder = std::make_unique<ScratchFolder>();
  size_t count = 0;
  const auto alter_part = [&](fs::path& part) {
    const fs::path copy = *folder / std::to_string(count++) / part.filename();
    fs::create_directory(copy.parent_path());
    Submodel(part).altered(alteration).save(copy);
    part = copy;
  };
  fs::path path = source_.path;
  ConvertOptions conversion = conversion_;
  conversion.weights.source_checksum.reset();
  alter_part(path);
  std::ranges::for_each(conversion.import.prepended, alter_part);
  std::ranges::for_each(conversion.import.appended, alter_part);

  auto comparison =
      std::make_unique<Comparison>(path, conversion, kind, budgets_, Grade::of(file_, conversion));
  if (alters_file) {
    comparison->subjects.push_back(
        {altered_runner(file_, *source_.module, alteration), {&backend}});
  } else {
    const fs::path converted = *folder / fmt::format("model{}", backend.extension);
    convert(path, converted, conversion);
    comparison->subjects = subjects_for(converted, *source_.module, conversion);
  }
  comparison->folder = std::move(folder);
  return comparison;
}

bool Alterations::is_to_blame(const Alteration& alteration, Comparison& comparison,
                              const Trial& trial) {
  if (is_new()) return false;
  const auto run = [&] {
    return altered_runner(new_conversion(), *source_.module, alteration)->run(trial.feed);
  };
  return !comparison.judge(trial, {&pith_backend}, run).mismatch.empty();
}

const fs::path& Alterations::new_conversion() {
  if (!new_conversion_.empty()) return new_conversion_;
  const fs::path path = folder_ / fmt::format("model{}", backend_for(file_).extension);
  convert(source_.path, path, conversion_);
  return new_conversion_ = path;
}

bool Alterations::is_new() {
  if (!is_new_) is_new_ = have_same_bytes(file_, new_conversion());
  return *is_new_;
}

}  // namespace pith::verify
