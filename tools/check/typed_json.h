// JSON as people type it, whose values know their lines.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "optimizer/errors/error.h"

namespace pith::check {

/// Every member throws an `Error` that names the file and the line.
class TypedJson {
 public:
  /// Takes comments and trailing commas, but no key twice.
  static TypedJson read(const std::filesystem::path& path);

  [[noreturn]] void refuse(std::string_view cause) const;
  /// Calls `work`, and has whatever it throws name this value's line.
  auto blame(const auto& work) const {
    try {
      return work();
    } catch (const Error& error) {
      refuse(error.what());
    }
  }

  /// These four take an object. Its members are in the file's order.
  std::vector<std::pair<std::string, TypedJson>> members() const;
  void allow_only(const std::vector<std::string_view>& keys) const;
  std::optional<TypedJson> find(std::string_view key) const;
  TypedJson at(std::string_view key) const;

  bool is_text() const;
  std::vector<TypedJson> items() const;
  std::string text() const;
  std::vector<std::string> texts() const;
  double number(double least, double most) const;
  bool flag() const;

 private:
  struct Place;
  explicit TypedJson(Place place);
  void expect(bool holds, std::string_view kind) const;

  std::shared_ptr<const Place> place_;
};

}  // namespace pith::check
