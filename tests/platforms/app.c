/* What an app calls, so that the linker keeps what an app's library would have. */
#include <pith/pith.h>

const char* answer(const char* path, const pith_tensor* input, void (*take)(const pith_tensor*)) {
  pith_model* model = NULL;
  pith_session* session = NULL;
  pith_tensor output;
  const bool failed = pith_model_load(path, NULL, &model) ||
                      pith_session_create(model, NULL, &session) ||
                      pith_session_set_input(session, 0, input) || pith_session_run(session) ||
                      pith_session_get_output(session, 0, &output);
  if (!failed) take(&output);
  pith_session_free(session);
  pith_model_free(model);
  return failed ? pith_error_message() : NULL;
}
