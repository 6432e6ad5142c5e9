#include "converter/ports/integer_ports.h"

#include "optimizer/errors/error.h"

namespace pith {

void quantize_ports(Module& /*module*/, ElementType /*bytes*/) {
  throw Error(ErrorKind::unsupported, "--ports is not built yet");
}

}  // namespace pith
