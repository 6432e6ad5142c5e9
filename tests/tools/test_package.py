"""The installed CMake package, as projects outside the checkout use it."""

import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from development.driver import PITH, report
from development.environment import ROOT
from support import f32, floats, parse, save, with_weights

PROJECT = """
cmake_minimum_required(VERSION 3.25)
project(App LANGUAGES C)
find_package(Pith 0.1 REQUIRED)
pith_add_model(scale MODEL "models #1/scale.onnx" EMBED FLAGS --set "offset=${OFFSET}")
pith_add_model(asset MODEL plain.onnx OUTPUT assets/plain.pith)
add_executable(app main.c)
target_link_libraries(app PRIVATE scale asset)
pith_keep_only_kernels(app scale)
pith_keep_only_kernels(app asset)
target_compile_definitions(app PRIVATE "ASSET=\\"$<TARGET_PROPERTY:asset,PITH_FILE>\\"")
"""
MAIN = """
#include <stdio.h>
#include "asset.h"
#include "scale.h"

int main(void) {
  const float x = 10;
  pith_model* model;
  pith_session* session;
  scale_output_y y;
  if ((uintptr_t)scale_bytes % 64 != 0 || pith_model_load(ASSET, NULL, &model) ||
      scale_load(NULL, &model) || pith_session_create(model, NULL, &session) ||
      scale_set_x(session, &x) || pith_session_run(session) || scale_get_y(session, &y)) {
    return 1;
  }
  printf("%g", y.data[ASSET_OUTPUT_Y]);
}
"""
SCALE = "g (float[1] x, float[1] offset) => (float[1] y) { t = Mul(x, factor)  y = Add(t, offset) }"


def run(*command: str | Path, **environment: str) -> str:
    result = subprocess.run(
        command, capture_output=True, text=True, check=False, env=os.environ | environment
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def install(*options: str) -> Path:
    """Into one folder, which is then moved to another."""
    run("cmake", "--install", ROOT / "build", "--prefix", Path("staging").resolve(), *options)
    return Path("staging").rename("installed pith").resolve()


def save_scale(folder: Path, factor: float) -> None:
    model = parse(SCALE)
    model.graph.initializer.append(numpy_helper.from_array(f32([factor]), "factor"))
    external = {"save_as_external_data": True, "location": "the $data", "size_threshold": 0}
    onnx.save(model, folder / "scale.onnx", **external)


@pytest.fixture
def models() -> Path:
    """Writes the project into the folder `app`."""
    folder = Path("app", "models #1")
    folder.mkdir(parents=True)
    save_scale(folder, 2)
    onnx.save(parse("g (float[1] x) => (float[1] y) { y = Neg(x) }"), "app/plain.onnx")
    Path("app/CMakeLists.txt").write_text(PROJECT)
    Path("app/main.c").write_text(MAIN)
    return folder


def test_the_examples() -> None:
    shutil.copytree(ROOT / "examples", "examples")
    strict = "-Wall -Wextra -Wpedantic -Werror"
    configure = ("cmake", "-Sexamples", "-Bout", "-GNinja", f"-DCMAKE_PREFIX_PATH={install()}")
    run(*configure, CFLAGS=f"-std=c99 {strict}", CXXFLAGS=strict)
    run("cmake", "--build", "out")
    for program in "out/run_file", "out/wrapper":
        assert run(program, "out/classifier.pith") == "warm 0.982, cool 0.018\n"
    Path("out/classifier.pith").unlink()
    assert run("out/embedded").split() == ["warm", "cool"]
    assert run("out/custom_operator").split() == ["2", "3", "3", "4"]


def test_the_examples_models_are_their_texts() -> None:
    for model in (ROOT / "examples" / "models").glob("*.onnx"):
        assert onnx.load(model) == parse(model.with_suffix(".onnxtxt").read_text())


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_only_a_change_converts_again(generator: str, models: Path) -> None:
    if generator != "Ninja" and not shutil.which("make"):
        pytest.skip("needs make")

    def build() -> tuple[list[str], str]:
        converted = re.findall(r"Converting the model (\w+)", run("cmake", "--build", "out"))
        return sorted(converted), run("out/app")

    prefix = install()
    run("cmake", "-Sapp", "-Bout", "-G", generator, f"-DCMAKE_PREFIX_PATH={prefix}", "-DOFFSET=1")
    assert build() == (["asset", "scale"], "21")
    run("cmake", "out")
    assert build() == ([], "21")
    (models / "the $data").write_bytes(f32([3]).tobytes())
    assert build() == (["scale"], "31")
    run("cmake", "out", "-DOFFSET=2")
    assert build() == (["scale"], "32")
    Path("app/plain.onnx").touch()
    assert build() == (["asset"], "32")
    (prefix / "bin" / "pith").touch()
    assert build() == (["asset", "scale"], "32")
    assert build() == ([], "32")


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_the_files_that_flags_name(generator: str) -> None:
    if generator != "Ninja" and not shutil.which("make"):
        pytest.skip("needs make")

    def converts() -> bool:
        log = run("cmake", "--build", "out=1%")
        time.sleep(0.01)  # Files' times move in ticks.
        return "Converting the model" in log

    def converts_once() -> bool:
        return converts() and not converts()

    def add_sample(number: int) -> None:
        (samples / f"test_data_set_{number}").mkdir(parents=True)
        np.save(samples / f"test_data_set_{number}/x.npy", floats(2, 64, seed=number))

    samples = Path("app/sub/lr=1: 5%; #$ [a]*")
    add_sample(0)
    product = "g (float[n,64] x) => (float[n,64] y) { y = MatMul(x, w) }"
    save(with_weights(product, w=floats(64, 64)), Path("app/sub/m.onnx"))
    save("g (float[n,64] x) => (float[n,64] y) { y = Neg(x) }", Path("app/sub/after.onnx"))
    Path("app/sub/plan.in").write_text("w int8\n")
    Path("app/CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.25)
        project(App LANGUAGES NONE)
        add_library(Pith::runtime INTERFACE IMPORTED)
        include("{ROOT}/tools/cmake/PithAddModel.cmake")
        add_subdirectory(sub)""")
    Path("app/sub/CMakeLists.txt").write_text(f"""
        set(plan "${{CMAKE_CURRENT_SOURCE_DIR}}/plan.in")
        add_custom_command(OUTPUT made.plan DEPENDS "${{plan}}"
                           COMMAND "${{CMAKE_COMMAND}}" -E copy "${{plan}}" made.plan)
        pith_add_model(m MODEL m.onnx FLAGS --append=after.onnx --plan made.plan --weights auto
                       --max-mb 1 --samples "{samples.name}" --samples late.npz
                       --save-plan saved.plan)""")
    run("cmake", "-Sapp", "-Bout=1%", "-G", generator, f"-DPITH_CONVERTER={PITH}")
    with pytest.raises(AssertionError, match=r"late\.npz"):
        converts()
    np.savez("app/sub/late.npz", x=floats(3, 64))
    assert converts_once()
    assert Path("out=1%/sub/saved.plan").exists()
    for file in Path("app/sub/after.onnx"), Path("app/sub/plan.in"), *Path().rglob("*.np?"):
        file.touch()
        assert converts_once(), file
    add_sample(1)
    assert converts_once()
    shutil.rmtree(samples / "test_data_set_0")
    assert converts_once()


def test_cmake_knows_each_flag_that_reads_a_path() -> None:
    usages = "\n".join(flag["usage"] for flag in report("help", "convert")["flags"])
    paths = set(re.findall(r"--(\S+) PATH", usages))
    script = (ROOT / "tools/cmake/PithAddModel.cmake").read_text()
    (known,) = re.findall(r'set\(reading "--\?\((.*)\)"', script)
    assert set(known.split("|")) == paths - {"output", "depfile", "save-plan", "html"}


@pytest.mark.usefixtures("models")
def test_a_shared_library_keeps_only_what_it_needs() -> None:
    libraries = """
    add_library(whole SHARED main.c)
    add_library(trimmed ${KIND} main.c)
    target_link_libraries(whole PRIVATE scale asset)
    pith_keep_only_kernels(trimmed scale asset)
    """
    Path("app/CMakeLists.txt").write_text(PROJECT + libraries)
    configure = ["cmake", "-Sapp", "-Bout", "-GNinja", f"-DCMAKE_PREFIX_PATH={install()}"]
    with pytest.raises(AssertionError, match="a program or a shared library"):
        run(*configure, "-DOFFSET=1", "-DKIND=STATIC", CFLAGS="-DASSET=0")
    run(*configure, "-DKIND=SHARED")
    run("cmake", "--build", "out", "-t", "whole", "trimmed")
    assert Path("out/libtrimmed.so").stat().st_size < Path("out/libwhole.so").stat().st_size / 2
    exported = run("nm", "--dynamic", "--defined-only", "--demangle", "out/libwhole.so")
    assert "pith_session_run" in exported
    assert "pith::" not in exported


@pytest.mark.usefixtures("models")
def test_a_cross_build_uses_the_hosts_converter() -> None:
    # Naming the system makes CMake cross-compile, though with the host's compiler.
    device = install("--component", "runtime")
    cross = [f"-DCMAKE_SYSTEM_NAME={os.uname().sysname}", f"-DCMAKE_FIND_ROOT_PATH={device}"]
    cross += ["-DCMAKE_FIND_ROOT_PATH_MODE_PACKAGE=ONLY", "-DCMAKE_PREFIX_PATH=/"]
    configure = ["cmake", "-Sapp", "-Bout", "-GNinja", "-DOFFSET=5", *cross]
    if not shutil.which("pith"):
        with pytest.raises(AssertionError, match="PITH_CONVERTER"):
            run(*configure)
    run(*configure, PATH=f"{PITH.parent}{os.pathsep}{os.environ['PATH']}")
    run("cmake", "--build", "out")
    assert run("out/app") == "25"


def test_the_runtime_needs_no_converter_and_throws_nothing() -> None:
    hosts_only = ["Protobuf", "ONNX", "fmt", "gflags", "nlohmann_json", "GTest"]
    without = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in hosts_only]
    run("cmake", "-S", ROOT, "-Bout", "--preset=runtime", *without)
    (archive,) = install("--component", "runtime").glob("*/libpith.a")
    needed = run("nm", "--undefined-only", "--demangle", archive)
    assert "mmap" in needed
    assert not re.findall(r"protobuf|onnx|fmt::|__cxa_throw|__cxxabiv1::", needed)
