/* Runs a model that the build has converted and embedded, through its generated header. */
#include <stdio.h>

#include "classifier.h"

int main(void) {
  const float orange_and_sky[] = {1.0F, 0.5F, 0.0F, 0.5F, 0.8F, 1.0F};

  pith_model* model = NULL;
  pith_session* session = NULL;
  classifier_output_label labels;
  const bool failed = classifier_load(NULL, &model) || pith_session_create(model, NULL, &session) ||
                      classifier_set_colours(session, orange_and_sky, /*batch_size=*/2) ||
                      pith_session_run(session) || classifier_get_label(session, &labels);
  if (failed) {
    fprintf(stderr, "%s\n", pith_error_message());
  } else {
    for (size_t i = 0; i < labels.count; ++i) puts(labels.data[i] == 0 ? "warm" : "cool");
  }
  pith_session_free(session);
  pith_model_free(model);
  return failed;
}
