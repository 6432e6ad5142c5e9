"""Makes `import pith` find this checkout's package, around the binaries that it built."""

from pathlib import Path

import pytest

from development import driver, packages
from pith import _native

_native.COMMAND = str(driver.PITH)
_native.LIBRARY = str(packages.RUNTIME_LIBRARY)


@pytest.fixture(autouse=True)
def work_in_scratch_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
