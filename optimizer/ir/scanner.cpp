#include "optimizer/ir/scanner.h"

#include <algorithm>
#include <charconv>

#include "optimizer/errors/error.h"
#include "optimizer/ir/spelling.h"

namespace pith {

char Scanner::peek() {
  while (position_ < text_.size()) {
    const char next = text_[position_];
    if (next == '#') {
      position_ = std::min(text_.find('\n', position_), text_.size());
    } else if (next == ' ' || next == '\t' || next == '\r' || next == '\n') {
      ++position_;
    } else {
      return next;
    }
  }
  return 0;
}

bool Scanner::accept(std::string_view token) {
  peek();
  const bool found = is_word_character(token[0]) ? peek_word() == token
                                                 : text_.substr(position_).starts_with(token);
  if (found) position_ += token.size();
  return found;
}

void Scanner::expect(std::string_view token) {
  if (!accept(token)) fail("expected " + quoted_text(token));
}

void Scanner::list(std::string_view end, FunctionRef<void()> item) {
  if (accept(end)) return;
  do {
    item();
  } while (accept(","));
  expect(end);
}

std::string_view Scanner::peek_word() {
  peek();
  const std::string_view rest = text_.substr(position_);
  return {rest.begin(), std::ranges::find_if_not(rest, is_word_character)};
}

std::string_view Scanner::word() {
  const std::string_view found = peek_word();
  if (found.empty()) fail("expected a word");
  position_ += found.size();
  return found;
}

std::string Scanner::name() {
  if (!accept("\"")) return std::string(word());
  std::string result;
  const auto take = [&] {
    if (position_ == text_.size()) fail("a string does not end");
    return text_[position_++];
  };
  for (char next = take(); next != '"'; next = take()) {
    if (next == '\\') {
      next = take();
      if (next == 'x') {
        const std::string digits{take(), take()};
        uint8_t byte = 0;
        std::from_chars(digits.data(), digits.data() + digits.size(), byte, 16);
        next = static_cast<char>(byte);
      }
    }
    result += next;
  }
  return result;
}

template <class Number>
Number Scanner::number() {
  peek();
  Number value{};
  const char* const start = text_.data() + position_;
  const auto [end, error] = std::from_chars(start, text_.data() + text_.size(), value);
  if (error != std::errc()) fail("expected a number");
  position_ += end - start;
  return value;
}

int64_t Scanner::integer() {
  return peek() == '-' ? number<int64_t>() : static_cast<int64_t>(number<uint64_t>());
}

double Scanner::real() { return number<double>(); }

void Scanner::fail(std::string_view message) const {
  const auto line = 1 + std::ranges::count(text_.substr(0, position_), '\n');
  throw Error(ErrorKind::invalid, "line {}: {}", line, message);
}

}  // namespace pith
