// What the C API's handles are, and how its functions report.
#pragma once

#include <pith/pith.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <vector>

#include "runtime_stub/session/session.h"

// NOLINTNEXTLINE(readability-identifier-naming)
struct pith_model : pith::runtime::LoadedModel {
  struct PublishedPort {
    pith_port port;
    pith_tensor default_value;
  };

  void retain() const { ++owners; }
  void release() const {
    if (--owners == 0) delete this;
  }

  /// The inputs, and then the outputs.
  std::vector<PublishedPort> ports;
  /// Counts each session, and the app until it frees the model.
  mutable std::atomic<size_t> owners = 1;
};

// NOLINTNEXTLINE(readability-identifier-naming)
struct pith_session : pith::runtime::Session {
  using Session::Session;

  std::vector<pith::Shape> forecast_shapes;
  std::vector<pith_tensor> forecast_outputs;
  pith_forecast published_forecast = {};
};

namespace pith::runtime {

/// Keeps a failure's message for pith_error_message.
pith_status report(Status status);

/// Reports the failure of a call that was given NULL for something that it needs.
[[gnu::cold]] pith_status report_null(const char* function);

/// Takes as much of an options struct as the caller's version and this one both have.
template <class Options>
Status read_options(const Options* given, Options& options) {
  options = {};
  if (given == nullptr) return {};
  if (given->size < sizeof given->size) {
    return Status::error(StatusCode::invalid_input, "set the options' size to their sizeof");
  }
  std::memcpy(&options, given, std::min(given->size, sizeof options));
  return {};
}

}  // namespace pith::runtime
