#include "converter/litert/refusals.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cctype>
#include <set>

#include "optimizer/errors/error.h"

namespace pith::litert {
namespace {

/// A user can type no more numbers than these after --set.
constexpr int64_t most_parameter_elements = 32;

bool is_parameter(const Value& value) {
  const std::optional<Shape> shape = value.type.fixed_shape();
  return shape && element_count(*shape) <= most_parameter_elements;
}

/// The model's inputs that decide some values, by their shapes or by their elements.
class Causes {
 public:
  enum class Part : uint8_t { shape, elements };

  void add(const Value& value, Part part) { pending_.emplace_back(&value, part); }

  /// Returns nothing where the data has a say too.
  std::string advice() {
    while (!pending_.empty()) {
      const auto [value, part] = pending_.back();
      pending_.pop_back();
      const bool is_known = part == Part::shape ? value->type.fixed_shape().has_value()
                                                : value->constant() != nullptr;
      if (!is_known && seen_.emplace(value, part).second && !follow(*value, part)) return "";
    }
    for (const std::string& name : set_) shaped_.erase(name);
    std::vector<std::string> steps;
    if (!shaped_.empty()) {
      steps.push_back(
          fmt::format("fix the shape of '{}' with --shape", fmt::join(shaped_, "', '")));
    }
    if (!set_.empty()) {
      steps.push_back(fmt::format("give '{}' a value with --set", fmt::join(set_, "', '")));
    }
    return fmt::to_string(fmt::join(steps, " and "));
  }

 private:
  bool follow(const Value& value, Part part) {
    const Node* node = value.producer();
    if (node == nullptr) return follow_argument(value, part);
    if (node->has(trait::impure) && part == Part::elements) return false;
    const bool needs_all =
        part == Part::elements || node->has(trait::dynamic) || !node->regions().empty();
    for (size_t index = 0; index < node->inputs().size(); ++index) {
      if (node->optional_input(index) == nullptr) continue;
      const bool is_read = !node->has(trait::shape_only) &&
                           (needs_all || info(node->op()).size_operands.contains(index));
      add(node->input(index), is_read ? Part::elements : Part::shape);
    }
    return true;
  }

  bool follow_argument(const Value& value, Part part) {
    if (const Node* owner = value.region()->owner()) {
      // A loop's state is in neither case what it started as.
      if (owner->op() == Op::while_ && value.index() < owner->outputs().size()) return false;
      add(owner->input(value.index() + (owner->op() == Op::if_ ? 1 : 0)), part);
      return true;
    }
    const std::string& name = value.region()->module().inputs[value.index()].name;
    (part == Part::shape ? shaped_ : set_).insert(name);
    return part == Part::shape || is_parameter(value) ||
           (is_integer(value.element()) && value.type.has_rank(1));
  }

  std::vector<std::pair<const Value*, Part>> pending_;
  std::set<std::pair<const Value*, Part>> seen_;
  std::set<std::string> shaped_;
  std::set<std::string> set_;
};

}  // namespace

void refuse(std::string_view cause, std::string_view advice) {
  throw Error(ErrorKind::unsupported, "{}; {}{}write a .pith file", cause, advice,
              advice.empty() ? "" : ", or ");
}

std::string origin_of(const Node& node) {
  // An origin is a path such as: Loop "steps" > body > Conv "first"
  const std::string_view origin = node.origins.empty() ? "" : node.origins.front();
  size_t start = 0;
  bool is_quoted = false;
  for (size_t place = 0; place < origin.size(); ++place) {
    if (origin[place] == '\\') {
      ++place;
    } else if (origin[place] == '"') {
      is_quoted = !is_quoted;
    } else if (!is_quoted && origin.substr(place).starts_with(" > ")) {
      start = place + 3;
    }
  }
  const std::string_view word = origin.substr(start, origin.find(' ', start) - start);
  const bool is_operator = !word.empty() && std::isupper(static_cast<unsigned char>(word[0])) != 0;
  return fmt::format("this {}", is_operator ? word : "operator");
}

std::string in_brief(const Type& type) {
  std::vector<std::string> sizes;
  for (const Size size : *type.shape) {
    sizes.push_back(size.is_constant() || !name_of(size).empty() ? to_string(size) : "?");
  }
  return fmt::format("{}[{}]", name_of(type.element), fmt::join(sizes, ","));
}

std::string how_to_fix(const Node& node) {
  Causes causes;
  for (size_t index = 0; index < node.inputs().size(); ++index) {
    const Value* operand = node.optional_input(index);
    if (operand == nullptr) continue;
    const bool is_data = index == 0 || node.has(trait::elementwise) || !is_parameter(*operand);
    const bool holds_sizes = info(node.op()).size_operands.contains(index);
    causes.add(*operand, is_data && !holds_sizes ? Causes::Part::shape : Causes::Part::elements);
  }
  return causes.advice();
}

std::string_view how_to_retype(ElementType element) {
  return element == ElementType::f64 ? "allow float32 with --math fast"
                                     : "export the model with another type";
}

}  // namespace pith::litert
