// Reads the words, numbers, strings and punctuation of the IR's text.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "runtime_stub/base/function_ref.h"

namespace pith {

/// Skips white space and `#` comments. What does not find what it needs calls `fail`.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : text_(text) {}

  /// Returns the next character, or 0 at the end.
  char peek();
  /// Takes the punctuation, or the whole word, if it comes next.
  bool accept(std::string_view token);
  void expect(std::string_view token);
  /// Calls `item` for each of the comma-separated items before `end`, and takes that too.
  void list(std::string_view end, FunctionRef<void()> item);

  std::string_view peek_word();
  std::string_view word();
  /// Takes a word or a quoted string.
  std::string name();
  /// Takes numbers up to the largest u64, whose bits it keeps.
  int64_t integer();
  double real();

  /// Throws an `Error` that names the line.
  [[noreturn]] void fail(std::string_view message) const;

 private:
  template <class Number>
  Number number();

  std::string_view text_;
  size_t position_ = 0;
};

}  // namespace pith
