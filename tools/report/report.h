// What a command hands back: its findings, to be shown to a person or to a program.
#pragma once

#include <functional>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string_view>
#include <utility>

#include "optimizer/errors/error.h"

namespace pith {

using Json = nlohmann::ordered_json;

struct Report {
  /// Takes anything that has `print_text(findings)`, which writes to standard output, and
  /// `to_json(json, findings)`. JSON keys are an interface: add to them, but never rename one.
  template <class Findings>
  Report(Findings findings, std::optional<Error> failure = {}) : failure(std::move(failure)) {
    const auto shared = std::make_shared<const Findings>(std::move(findings));
    print_as_text = [shared] { print_text(*shared); };
    store_as_json = [shared](Json& json) { to_json(json, *shared); };
  }

  std::function<void()> print_as_text;
  std::function<void(Json& json)> store_as_json;
  /// What the command ends with once the findings are shown, such as a mismatch.
  std::optional<Error> failure;
};

/// Returns a JSON array with what `describe` makes of each item.
template <class Array = Json>
Array list_of(const auto& items, const auto& describe) {
  Array list = Array::array();
  for (const auto& item : items) list.push_back(describe(item));
  return list;
}

/// These go to standard output.
void print_json(const Report& report);
void print_json_error(ErrorKind kind, std::string_view message);

/// Returns the "kind" that an error has in JSON.
const char* name_of(ErrorKind kind);

void warn(std::string_view message);

}  // namespace pith
