"""Makes `import pith` find this checkout's package, around the binaries that it built."""

from development import driver, packages
from pith import _native

_native.COMMAND = str(driver.PITH)
_native.LIBRARY = str(packages.RUNTIME_LIBRARY)
