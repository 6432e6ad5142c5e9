"""What all Python tests share. See the `support` package for how to write one."""

import pytest

from development.driver import PITH

pytest.register_assert_rewrite("support")


def pytest_sessionstart() -> None:
    if not PITH.exists():
        pytest.exit(f"{PITH} is missing: run `tools/dev build pith`.", returncode=1)
