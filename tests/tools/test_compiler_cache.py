"""The compiler's cache, which all checkouts use, gives none of them another's files."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from development.environment import ROOT


def compile_with_header(checkout: Path) -> None:
    (checkout / "header.h").write_text("constexpr int answer = 42;\n")
    clang = ["ccache", "clang++-22", "-Xclang", "-fno-pch-timestamp", "-c"]
    header = [*clang, "-xc++-header", checkout / "header.h", "-o", "header.pch"]
    subprocess.run(header, cwd=checkout, check=True)
    (checkout / "main.cpp").write_text(f"int in_{checkout.name} = answer;\n")
    subprocess.run([*clang, "-include-pch", "header.pch", "main.cpp"], cwd=checkout, check=True)


def test_a_checkout_builds_after_another_is_deleted(monkeypatch: pytest.MonkeyPatch) -> None:
    # Only below its base folder would ccache take two paths for one.
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as folder:
        monkeypatch.setenv("CCACHE_DIR", f"{folder}/cache")
        for checkout in Path(folder, "first"), Path(folder, "second"):
            checkout.mkdir()
            compile_with_header(checkout)
            assert (checkout / "main.o").exists()
            shutil.rmtree(checkout)
