// A source as ONNX models that any runtime can run in turn. The options that cut it, join it and
// make it take pixels are carried out here by hand, and not by the importer that is being checked.
#pragma once

#include <optional>
#include <vector>

#include "converter/onnx/composition.h"
#include "tools/verify/source/source_model.h"

namespace pith::verify {

class Stages {
 public:
  /// A callback that returns the outputs of the stage with this index.
  using Run = FunctionRef<NamedValues(size_t stage, const NamedValues& feed)>;

  /// `source` must outlive this.
  explicit Stages(const SourceModel& source);

  /// Returns a stage's model, which has the source's `constants` among its inputs. The inputs that
  /// a cut makes have the types of those in `feed`.
  Submodel model(size_t stage, const NamedValues& feed) const;
  /// Whether `model` depends on the feed.
  bool follows_feed(size_t stage) const { return stage == main_ && !source_.options.from.empty(); }
  size_t main() const { return main_; }

  /// Takes the inputs of the converted file, and returns its outputs.
  NamedValues run(NamedValues feed, Run run_stage) const;

 private:
  const SourceModel& source_;
  size_t main_;
  std::vector<Submodel> models_;
  std::vector<Composition::Stage> ports_;
  std::vector<PortLabels> labels_;
};

}  // namespace pith::verify
