"""What all Python tests share. See the `support` package for how to write one."""

import fcntl
import os
import subprocess
import sys
from pathlib import Path

import pytest

from development.driver import PITH

pytest.register_assert_rewrite("support")


def pytest_sessionstart(session: pytest.Session) -> None:
    # Pytest forgets a folder's fixtures, and so its scratch folder, if the arguments leave it and
    # come back.
    session.config.args.sort()
    if not PITH.exists():
        pytest.exit(f"{PITH} is missing: run `tools/dev build pith`.", returncode=1)


@pytest.fixture(scope="session")
def packages(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """What `tools/dev package` makes, once for all workers."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "packages"
    with open(folder.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            subprocess.run(
                [sys.executable, "-m", "development.packages", "--output", folder], check=True
            )
    return folder


@pytest.fixture(scope="session")
def installed_wheel(packages: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A folder with the package, and with the command in its `bin`."""
    folder = tmp_path_factory.mktemp("site")
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", folder]
    subprocess.run([*install, *packages.glob("*.whl")], check=True)
    return folder
