"""Makes the wheel, the archive of the command with the CMake package, and the source drop."""

import argparse
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from development import source_drop
from development.environment import ROOT, install, tool

RUNTIME_LIBRARY = ROOT / "build" / "tools" / "python" / "libpith.so"
# These are compiled into the command, so no shared library tells of them.
HEADER_PACKAGES = [
    "flatbuffers",
    "libhwy",
    "nlohmann_json",
    "onnxruntime-cpp",
    "rapidjson",
    "xxhash",
]


def run(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def own_libraries(program: Path) -> dict[str, Path]:
    """Finds the libraries that it loads from the environment, by the names that it asks for."""
    found = re.findall(r"(\S+) => (.+) \(0x", run("ldd", program))
    paths = {name: Path(path).resolve() for name, path in found}
    return {name: path for name, path in paths.items() if path.is_relative_to(install())}


def copy_licences(libraries: Iterable[Path], folder: Path) -> None:
    prefix = install()
    files = {str(path.relative_to(prefix)) for path in libraries}
    records = [json.loads(path.read_text()) for path in prefix.glob("conda-meta/*.json")]
    folder.mkdir(parents=True)
    shutil.copy(ROOT / "LICENSE", folder)
    for record in records:
        package = record["name"]
        if package not in HEADER_PACKAGES and not files & set(record["files"]):
            continue
        # GCC's libraries install their licence, where other packages keep it beside their recipe.
        installed = [prefix / name for name in record["files"] if "share/licenses/" in name]
        licences = installed[0].parent if installed else source_drop.licences_of(package, prefix)
        shutil.copytree(licences, folder / package)


def make_relocatable(binary: Path, libraries: str) -> None:
    run("strip", binary)
    run(tool("patchelf"), "--force-rpath", "--set-rpath", libraries, binary)


def stage_command(folder: Path, licences: Path) -> None:
    """Copies the command to bin/pith, with its libraries and ONNX Runtime in lib/pith."""
    command = ROOT / "build" / "bin" / "pith"
    libraries = own_libraries(command)
    for part in "bin", "lib/pith":
        (folder / part).mkdir(parents=True, exist_ok=True)
    make_relocatable(Path(shutil.copy(command, folder / "bin")), "$ORIGIN/../lib/pith")
    for name, path in libraries.items():
        make_relocatable(Path(shutil.copy(path, folder / "lib" / "pith" / name)), "$ORIGIN")
    copy_licences(libraries.values(), licences)

    reference = Path(os.environ["PITH_ONNXRUNTIME_LIBRARY"])
    shutil.copy(reference, folder / "lib" / "pith" / "libonnxruntime.so")
    (licences / "onnxruntime").mkdir()
    for name in "LICENSE", "ThirdPartyNotices.txt":
        shutil.copy(reference.parents[1] / name, licences / "onnxruntime")


def platform_tag(folder: Path) -> str:
    """The tag names the newest version of the C library that any binary in the folder asks for."""
    binaries = [folder / "bin" / "pith", *folder.rglob("*.so*")]
    minors = re.findall(r"Name: GLIBC_2\.(\d+)", run("readelf", "--version-info", *binaries))
    return f"manylinux_2_{max(17, *map(int, minors))}_{platform.machine()}"


def make_wheel(stage: Path, output: Path) -> None:
    """Hatchling packs it as pyproject.toml says.

    auditwheel cannot bundle or tag it. That takes the C++ library from the system, so the wheel
    would need a glibc as recent as the compiler.
    """
    native = ROOT / "build" / "wheel"
    shutil.rmtree(native, ignore_errors=True)
    stage_command(native, native / "licenses")
    make_relocatable(Path(shutil.copy(RUNTIME_LIBRARY, native / "lib")), "$ORIGIN")
    subprocess.run([tool("hatchling"), "build", "-t", "wheel", "-d", stage], cwd=ROOT, check=True)
    retag = ["-m", "wheel", "tags", "--platform-tag", platform_tag(native)]
    shutil.copy(stage / run(sys.executable, *retag, *stage.glob("*.whl")).strip(), output)


def pack(folder: Path, output: Path) -> None:
    shutil.make_archive(str(output / folder.name), "gztar", folder.parent, folder.name)


def make_archive(stage: Path, output: Path) -> None:
    folder = stage / f"pith-{source_drop.version()}-{sys.platform}-{platform.machine()}"
    run("cmake", "--install", ROOT / "build", "--component", "runtime", "--prefix", folder)
    stage_command(folder, folder / "licenses")
    pack(folder, output)


def make_source_drop(stage: Path, output: Path) -> None:
    folder = stage / f"pith-{source_drop.version()}-runtime-source"
    source_drop.write(folder)
    pack(folder, output)


MAKERS = {"wheel": make_wheel, "archive": make_archive, "source": make_source_drop}


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/dev package", description=__doc__)
    parser.add_argument("kinds", nargs="*", help=f"any of {', '.join(MAKERS)}; default: all")
    parser.add_argument("--output", type=Path, default=ROOT / "build" / "packages")
    options = parser.parse_args()
    if unknown := set(options.kinds) - set(MAKERS):
        parser.error(f"there is no package {', '.join(sorted(unknown))}")
    options.output.mkdir(parents=True, exist_ok=True)
    for kind in options.kinds or MAKERS:
        with tempfile.TemporaryDirectory() as stage:
            MAKERS[kind](Path(stage), options.output.resolve())
        print(f"Wrote the {kind} package into {options.output}")


if __name__ == "__main__":
    main()
