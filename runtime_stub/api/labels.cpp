// The C API's labels. A pith_labels is the file's own table, so loading does nothing for them.
#include <cstdlib>

#include "runtime_stub/api/handles.h"
#include "schema/pith_generated.h"

using namespace pith;
using namespace pith::runtime;

namespace {

const pith_labels* labels_of(std::span<const LoadedModel::Port> ports, size_t index) {
  const format::Labels* labels = index < ports.size() ? ports[index].labels : nullptr;
  if (labels == nullptr || labels->kind() > PITH_INTEGER_KEYS) return nullptr;
  return reinterpret_cast<const pith_labels*>(labels);
}

const format::Labels& table_of(const pith_labels* labels) {
  return *reinterpret_cast<const format::Labels*>(labels);
}

const flatbuffers::String& text_at(const pith_labels* labels, size_t index) {
  return *table_of(labels).texts()->Get(index)->value();
}

}  // namespace

const pith_labels* pith_model_input_labels(const pith_model* model, size_t index) {
  return labels_of(model->inputs, index);
}

const pith_labels* pith_model_output_labels(const pith_model* model, size_t index) {
  return labels_of(model->outputs, index);
}

pith_label_kind pith_labels_kind(const pith_labels* labels) {
  return labels != nullptr ? static_cast<pith_label_kind>(table_of(labels).kind()) : PITH_STRINGS;
}

size_t pith_labels_count(const pith_labels* labels) {
  return labels != nullptr ? table_of(labels).texts()->size() : 0;
}

const char* pith_labels_text(const pith_labels* labels, int64_t index) {
  if (static_cast<uint64_t>(index) >= pith_labels_count(labels)) return nullptr;
  return text_at(labels, static_cast<size_t>(index)).c_str();
}

int64_t pith_labels_integer(const pith_labels* labels, int64_t index) {
  const char* text = pith_labels_text(labels, index);
  if (text == nullptr || pith_labels_kind(labels) != PITH_INTEGER_KEYS) return 0;
  return std::strtoll(text, nullptr, 10);
}

int64_t pith_labels_find(const pith_labels* labels, const char* text, size_t length) {
  const std::string_view wanted(text, length);
  for (size_t index = 0; index < pith_labels_count(labels); ++index) {
    if (text_at(labels, index).string_view() == wanted) return static_cast<int64_t>(index);
  }
  return PITH_UNKNOWN;
}
