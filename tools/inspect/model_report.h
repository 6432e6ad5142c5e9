// Shows a converted model, and what became of its source.
#pragma once

#include "converter/convert.h"
#include "tools/report/report.h"

namespace pith {

struct ConversionReport {
  ConvertReport conversion;
  StoredModel model;
  bool list_hits = false;
};

void print_text(const StoredModel& model);
void print_text(const ConversionReport& report);
void to_json(Json& json, const StoredModel& model);
void to_json(Json& json, const ConversionReport& report);

}  // namespace pith
