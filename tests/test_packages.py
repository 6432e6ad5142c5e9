"""The wheel, the archive and the source drop work away from the checkout and its environment."""

import plistlib
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from development.environment import CACHE, ROOT
from support import python_path

MODEL = ROOT / "examples" / "models" / "classifier.onnx"


def unpack(packages: Path, pattern: str, folder: Path) -> Path:
    shutil.unpack_archive(next(packages.glob(pattern)), folder / "some where")
    return next((folder / "some where").iterdir())


def assert_stands_alone(binary: Path) -> None:
    libraries = subprocess.check_output(["ldd", binary], text=True)
    assert str(CACHE) not in libraries and "not found" not in libraries


def test_the_wheel_is_small_and_has_its_licences(packages: Path, installed_wheel: Path) -> None:
    (wheel,) = packages.glob("pith-*-py3-none-manylinux*.whl")
    reference = zipfile.ZipFile(wheel).getinfo("pith/native/lib/pith/libonnxruntime.so")
    assert wheel.stat().st_size - reference.compress_size <= 15e6
    names = "\n".join(zipfile.ZipFile(wheel).namelist())
    for licence in "LICENSE", "libonnx/", "libprotobuf/", "libhwy/", "flatbuffers/", "onnxruntime/":
        assert f"licenses/{licence}" in names
    for binary in "bin/pith", "lib/libpith.so":
        assert_stands_alone(installed_wheel / "pith" / "native" / binary)


@pytest.mark.parametrize("order", ["pith, onnx, onnxruntime", "onnxruntime, onnx, pith"])
def test_it_imports_beside_others(order: str, installed_wheel: Path, tmp_path: Path) -> None:
    script = f"import {order}; pith.convert(onnx.load('{MODEL}'), 'a.pith'); pith.Session('a.pith')"
    variables = {"PYTHONPATH": python_path(installed_wheel), "ORT_DISABLE_TELEMETRY": "1"}
    # PyPI's onnxruntime would load the system's libstdc++, which may be too old for conda's onnx.
    variables["LD_LIBRARY_PATH"] = f"{sys.prefix}/lib"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=variables, check=True)


def test_the_wheel_brings_its_reference(installed_wheel: Path, tmp_path: Path) -> None:
    command = [installed_wheel / "pith" / "native" / "bin" / "pith", "convert", MODEL, "--verify"]
    printed = subprocess.check_output([*command, "-o", tmp_path / "a.pith"], env={}, text=True)
    assert "agrees with ONNX Runtime" in printed


def test_the_archive(packages: Path, tmp_path: Path) -> None:
    folder = unpack(packages, "pith-*-linux-*.tar.gz", tmp_path)
    assert_stands_alone(folder / "bin" / "pith")
    assert list(folder.glob("lib*/cmake/Pith/PithConfig.cmake"))
    convert = [folder / "bin" / "pith", "convert", MODEL, "-o", tmp_path / "a.pith", "--verify"]
    subprocess.run(convert, env={}, check=True)


def test_the_source_drop_has_what_its_swift_package_names(packages: Path, tmp_path: Path) -> None:
    """`tools/dev platform` builds it."""
    folder = unpack(packages, "pith-*-source.tar.gz", tmp_path)
    manifest = (folder / "Package.swift").read_text()
    for path in "src/schema/operators.def", "src/runtime_stub/hot_loops.cmake", "third_party":
        assert f'"{path}"' in manifest and (folder / path).exists()
    privacy = plistlib.loads((folder / "PrivacyInfo.xcprivacy").read_bytes())
    assert privacy["NSPrivacyTracking"] is False
