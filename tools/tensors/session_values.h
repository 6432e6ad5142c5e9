// Gives a session the converter's kind of values, and takes them from it.
#pragma once

#include <pith/pith.hpp>

#include "converter/onnx/port_value.h"

namespace pith {

/// `value` must outlive the runs that use it.
Result<> set_input(Session& session, size_t index, const PortValue& value);

/// Views the session's memory. Throws an `Error`.
PortValue read_output(const Session& session, size_t index, const pith_port& port);

}  // namespace pith
