"""Gathers the runtime's sources with all that they include, for a compiler alone to build."""

import json
import re
import shutil
import subprocess
from pathlib import Path

from development.environment import CACHE, ROOT, install

HEADER_LIBRARIES = {"flatbuffers": "flatbuffers", "libhwy": "hwy"}


def version() -> str:
    return str(re.findall(r"Pith VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[0])


def licences_of(package: str, prefix: Path) -> Path:
    """Returns the folder that the package's own archive had them in."""
    for path in prefix.glob(f"conda-meta/{package}-*.json"):
        if json.loads(path.read_text())["name"] == package:
            return CACHE / "packages" / path.stem / "info" / "licenses"
    raise LookupError(package)


def write(folder: Path) -> None:
    prefix = install()
    source = folder / "src"
    shutil.copytree(ROOT / "tools" / "source_drop", folder)
    shutil.copy(ROOT / "LICENSE", folder)
    shutil.copytree(ROOT / "tools" / "android", folder / "android")
    shutil.copytree(ROOT / "runtime_stub" / "include" / "pith", folder / "include" / "pith")
    needless = shutil.ignore_patterns("CMakeLists.txt", "README.md", "*.fbs", ".*", "include")
    for part in "schema", "runtime_stub":
        shutil.copytree(ROOT / part, source / part, ignore=needless)
    flatc = [str(prefix / "bin" / "flatc"), "--cpp", "--scoped-enums"]
    subprocess.run([*flatc, "-o", source / "schema", ROOT / "schema" / "pith.fbs"], check=True)
    basics = source / "runtime_stub" / "api" / "basics.cpp"
    basics.write_text(basics.read_text().replace("PITH_VERSION", f'"{version()}"'))
    for package, name in HEADER_LIBRARIES.items():
        extras = shutil.ignore_patterns("contrib", "tests", "pch")
        shutil.copytree(prefix / "include" / name, folder / "third_party" / name, ignore=extras)
        shutil.copytree(licences_of(package, prefix), folder / "licenses" / package)
