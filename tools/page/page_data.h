// A model as the page's scripts read it. web/model.js describes the JSON.
#pragma once

#include <string>

#include "tools/inspect/example.h"
#include "tools/inspect/source_report.h"
#include "tools/report/accuracy.h"

namespace pith {

struct PageSubject {
  std::string title;
  const Model& model;
  /// Its types are those for any sizes.
  StoredGraph graph;
  Example example;
  /// It is null where there is only the converted file.
  const SourceReport* conversion = nullptr;
  /// It is null unless the model was calibrated just now.
  const Accuracy* accuracy = nullptr;
};

Json page_data(const PageSubject& subject);

}  // namespace pith
