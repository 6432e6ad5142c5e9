/* Supplies an operator that Pith does not know. The model was converted with --allow-custom. */
#include <stdio.h>

#include "differences.h"

/* example.Difference: the steps between a vector's neighbouring elements. */
static pith_status difference(void* user_data, pith_call* call) {
  (void)user_data;
  const pith_tensor* x = call->inputs;
  if (call->input_count != 1 || x->type != PITH_F32 || x->rank != 1 || x->shape[0] == 0) {
    return pith_call_fail(call, "Difference takes one vector of floats that is not empty");
  }
  const int64_t length = x->shape[0] - 1;
  void* memory = NULL;
  const pith_status status = pith_call_allocate(call, 0, PITH_F32, 1, &length, &memory);
  if (status != PITH_OK) return status;

  const float* values = x->data;
  float* steps = memory;
  for (int64_t i = 0; i < length; ++i) steps[i] = values[i + 1] - values[i];
  return PITH_OK;
}

int main(void) {
  const float series[] = {3, 1, 4, 1, 5};

  pith_model* model = NULL;
  pith_session* session = NULL;
  differences_output_jumps jumps;
  const bool failed = differences_load(NULL, &model) ||
                      pith_session_create(model, NULL, &session) ||
                      pith_session_bind(session, "example", "Difference", difference, NULL) ||
                      differences_set_series(session, series, 5) || pith_session_run(session) ||
                      differences_get_jumps(session, &jumps);
  if (failed) {
    fprintf(stderr, "%s\n", pith_error_message());
  } else {
    for (size_t i = 0; i < jumps.count; ++i) printf("%g\n", jumps.data[i]);
  }
  pith_session_free(session);
  pith_model_free(model);
  return failed;
}
