// Keeps the ports' labels in a .tflite file's metadata. docs/classifiers.md has the form.
#pragma once

#include "converter/litert/model/model.h"
#include "converter/ports/labels.h"

namespace pith::litert {

void store_labels(const PortLabels& labels, TfliteModel& model);

/// Takes the labels out of the metadata.
PortLabels take_labels(TfliteModel& model);

}  // namespace pith::litert
