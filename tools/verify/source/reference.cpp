#include "tools/verify/source/reference.h"

#include "tools/verify/runtimes/buffered_caches.h"

namespace pith::verify {

Reference::Reference(const SourceModel& source, ReferenceKind kind) : source_(source), kind_(kind) {
  if (kind == ReferenceKind::unoptimized) name_ = "Pith's unoptimized graph";
}

NamedValues Reference::run(const NamedValues& feed) {
  if (kind_ == ReferenceKind::unoptimized) {
    if (runners_.empty()) runners_[0] = unoptimized_runner(*source_.module->clone());
    runners_[0]->timeout = timeout;
    return runners_[0]->run(feed);
  }
  if (!stages_) stages_.emplace(source_);
  return stages_->run(feed, [&](size_t stage, const NamedValues& given) {
    std::unique_ptr<Runner>& runner = runners_[stage];
    if (runner == nullptr || stages_->follows_feed(stage)) {
      runner = runner_of(stages_->model(stage, given));
    }
    runner->timeout = timeout;
    return runner->run(given);
  });
}

std::unique_ptr<Runner> Reference::runner_of(const Submodel& part) {
  if (kind_ == ReferenceKind::unoptimized) {
    const Imported imported = part.import(without_overrides(source_.options));
    throw_if_problems(imported.report);
    return unoptimized_runner(*imported.module);
  }
  try {
    auto runner = onnx_runtime_runner(part);
    name_ = runner->name();
    return runner;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::usage) throw;
    throw NoReference(error);
  }
}

}  // namespace pith::verify
