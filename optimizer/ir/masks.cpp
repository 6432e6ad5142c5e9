#include "optimizer/ir/masks.h"

#include <algorithm>

namespace pith {
namespace {

constexpr size_t mask_operand = 3;
constexpr size_t keep_operand = 4;

/// Exporters write the lowest float or half float for -Inf.
bool is_hiding(double term) { return term <= -65504; }

bool is_hiding(const Element& element) {
  const double* term = std::get_if<double>(&element);
  return term != nullptr ? is_hiding(*term) : element == Element(Size(0));
}

bool is_showing(const std::optional<Element>& element) {
  if (!element) return false;
  const double* term = std::get_if<double>(&*element);
  return term != nullptr ? !is_hiding(*term) : element == Element(Size(1));
}

bool hides(const Value& mask, MaskReader key, std::optional<MaskReader> spared) {
  const std::optional<Element> element = key(mask);
  if (element && is_hiding(*element) && (!spared || is_showing((*spared)(mask)))) return true;
  const Node* sum = mask.producer(Op::add);
  return sum != nullptr && std::ranges::any_of(sum->inputs(), [&](const Value* term) {
           return hides(*term, key, spared);
         });
}

/// Whether `keep` surely keeps the score, or else surely has it filled in.
bool is_kept(const Node& attention, MaskReader key, bool kept) {
  const bool truth = kept != attention.attributes().flag("keep_inverted");
  return key(attention.input(keep_operand)) == Element(Size(truth ? 1 : 0));
}

}  // namespace

bool masks_hide(const Node& attention, MaskReader key, std::optional<MaskReader> spared) {
  if (attention.optional_input(keep_operand) != nullptr) {
    if (!is_hiding(attention.attributes().real("fill"))) return false;
    if (is_kept(attention, key, false) && (!spared || is_kept(attention, *spared, true))) {
      return true;
    }
  }
  const Value* mask = attention.optional_input(mask_operand);
  return mask != nullptr && hides(*mask, key, spared);
}

bool masks_leave(const Node& attention, MaskReader key) {
  if (attention.optional_input(keep_operand) && !is_kept(attention, key, true)) return false;
  const Value* mask = attention.optional_input(mask_operand);
  return mask == nullptr ||
         key(*mask) == (is_real(mask->element()) ? Element(0.0) : Element(Size(1)));
}

}  // namespace pith
