// The C API's state.
#include "runtime_stub/api/handles.h"

using namespace pith;
using namespace pith::runtime;

void pith_session_reset_state(pith_session* session) {
  for (size_t state = 0; state < session->model().states.size(); ++state) {
    session->states().reset(state);
  }
}

int64_t pith_session_state_length(const pith_session* session) {
  return session->states().length().value_or(PITH_UNKNOWN);
}

pith_status pith_session_truncate_state(pith_session* session, int64_t length) {
  if (session == nullptr) return report_null(__func__);
  return report(session->states().truncate(length));
}

size_t pith_session_state_bytes(const pith_session* session) {
  return session->states().saved_bytes();
}

pith_status pith_session_save_state(const pith_session* session, void* bytes, size_t length) {
  if (session == nullptr || bytes == nullptr) return report_null(__func__);
  if (const size_t needed = session->states().saved_bytes(); length < needed) {
    return report(Status::error(StatusCode::invalid_input, "the state takes %zu bytes, not %zu",
                                needed, length));
  }
  // A state may be one of the model's constants.
  if (Status file = session->model().check_file(); !file.ok()) return report(std::move(file));
  session->states().save(static_cast<std::byte*>(bytes));
  return PITH_OK;
}

pith_status pith_session_restore_state(pith_session* session, const void* bytes, size_t length) {
  if (session == nullptr || bytes == nullptr) return report_null(__func__);
  return report(session->states().restore({static_cast<const std::byte*>(bytes), length}));
}
