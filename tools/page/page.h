// The page of `pith inspect --html`: the files of tools/page/web, around a model described as JSON.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tools/inspect/example.h"

namespace pith::cli {

/// What a conversion knows, and its file does not keep.
struct ConversionRecord {
  const ImportReport& source;
  /// As it was written.
  const Module& module;
  RuleHits hits;
  /// How many operators there were after each stage.
  std::vector<std::pair<std::string_view, int64_t>> stages;
};

struct PageSubject {
  std::string title;
  const runtime::LoadedModel& model;
  Example example;
  /// Null where there is only the converted file.
  const ConversionRecord* conversion = nullptr;
};

/// What the page's scripts read. tools/page/web/model.js describes it.
Json page_data(const PageSubject& subject);

std::string page_text(const PageSubject& subject);

/// The build defines these from tools/page/web: the one .html file, all the .css and all the .js.
extern const char page_html[];
extern const char page_css[];
extern const char page_js[];

}  // namespace pith::cli
