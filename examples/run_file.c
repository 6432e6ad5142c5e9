/* Loads a converted model from a file, and runs it once: run_file classifier.pith */
#include <pith/pith.h>
#include <stdio.h>

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const float orange[] = {1.0F, 0.5F, 0.0F};
  const int64_t shape[] = {1, 3};
  const pith_tensor input = {PITH_F32, 2, shape, orange};

  pith_model* model = NULL;
  pith_session* session = NULL;
  pith_tensor output;
  const bool failed = pith_model_load(argv[1], NULL, &model) ||
                      pith_session_create(model, NULL, &session) ||
                      pith_session_set_input(session, 0, &input) || pith_session_run(session) ||
                      pith_session_get_output(session, 0, &output);
  if (failed) {
    fprintf(stderr, "%s\n", pith_error_message());
  } else {
    const float* probabilities = output.data;
    printf("warm %.3f, cool %.3f\n", probabilities[0], probabilities[1]);
  }
  pith_session_free(session);
  pith_model_free(model);
  return failed;
}
