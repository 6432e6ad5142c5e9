// Keeps the ports' labels in a .tflite file's metadata. docs/classifiers.md has the form.
#pragma once

#include "converter/labels.h"
#include "converter/litert/model.h"

namespace pith::litert {

void store_labels(const PortLabels& labels, Model& model);

/// Takes them out of the metadata.
PortLabels take_labels(Model& model);

}  // namespace pith::litert
