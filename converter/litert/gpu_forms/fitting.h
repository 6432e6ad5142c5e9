// Chooses, among the forms that LiteRT's kernels take, those that its GPU delegate runs too.
#pragma once

#include "converter/litert/model/model.h"

namespace pith::litert {

/// This comes last, since the delegate's verdicts depend on every detail of an operator. It leaves
/// alone a model that the delegate cannot take in any form.
void fit_to_gpu(TfliteModel& model);

}  // namespace pith::litert
