"""`--depfile`, as Make and Ninja read it from build files that were written by hand."""

import os
import shlex
import shutil
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import pytest

from development.driver import PITH, SYSTEM, USAGE, report
from support import floats, with_weights

Fails = Callable[..., str]
# These are the forms of docs/cmake.md, but that neither tool is told of any source.
MAKEFILE = """
$(OUTPUT): $(DEPFILE)
\t@sh convert.sh
$(DEPFILE):
-include $(DEPFILE)
"""
NINJA_FILE = """
rule convert
  command = sh convert.sh
  depfile = {depfile}
  {setting}
build {output}: convert
"""
ODD_NAMES = [
    *("a b", "a:b", "a: b", "a;b", "a=b", "100%", "a$b", "$(a)", "a#b", "a*", "a?", "a[1]", "~"),
    *("a|b", "it's", 'a"b', "a&b", "a(b)", "a (1) b", "a\\b", "a\nb", "a\tb", "a ", "größe"),
]


def save_model(path: str | Path, data: str = "weights.bin") -> None:
    text = "g (float[n,64] x) => (float[n,64] y) { y = MatMul(x, w) }"
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).with_name(data).unlink(missing_ok=True)
    model = with_weights(text, w=floats(64, 64))
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], data)
    Path(path).with_name(data).write_bytes(model.graph.initializer[0].raw_data)
    model.graph.initializer[0].ClearField("raw_data")
    Path(path).write_bytes(model.SerializeToString())


def save_sample(path: str) -> None:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    np.save(path, floats(2, 64))


class Build:
    def __init__(self, tool: str) -> None:
        self.tool = tool
        self.goals: list[str] = []

    def define(
        self,
        *words: str,
        output: str = "m.pith",
        depfile: str = "m.d",
        setting: str = "",
        program: Path = PITH,
    ) -> None:
        # Make takes no name with a `%` for its default goal.
        self.goals = [output] if "%" in output else []
        command = [str(program), "convert", *words, "-o", output, "--depfile", depfile]
        Path("convert.sh").write_text(f"echo CONVERTING; {shlex.join(command)}")
        if self.tool == "ninja":
            spelled = output.translate({ord(mark): f"${mark}" for mark in "$ :"})
            text = NINJA_FILE.format(output=spelled, depfile=depfile, setting=setting)
            Path("build.ninja").write_text(text)
        else:
            spelled = output.translate({ord(mark): f"\\{mark}" for mark in " :;%*#"})
            variables = f"OUTPUT = {spelled.replace('$', '$$')}\nDEPFILE = {depfile}\n"
            Path("Makefile").write_text(variables + MAKEFILE)

    def run(self) -> subprocess.CompletedProcess[str]:
        result = subprocess.run(
            [self.tool, *self.goals], capture_output=True, text=True, check=False
        )
        time.sleep(0.01)  # Files' times move in ticks.
        return result

    def converts(self) -> bool:
        result = self.run()
        assert result.returncode == 0, result.stdout + result.stderr
        return "CONVERTING" in result.stdout

    def converts_once(self) -> bool:
        return self.converts() and not self.converts()


@pytest.fixture(params=["make", "ninja"])
def build(request: pytest.FixtureRequest) -> Build:
    if not shutil.which(request.param):
        pytest.skip(f"needs {request.param}")
    save_model("m.onnx")
    return Build(request.param)


@pytest.mark.parametrize("output", ["m.pith", "./m.pith", "out/../m.pith", "{}/m.pith", "m.tflite"])
def test_the_target_is_spelled_as_the_output(build: Build, output: str) -> None:
    Path("out").mkdir()
    build.define("m.onnx", output=output.format(Path.cwd()))
    assert build.converts_once()
    Path("weights.bin").touch()
    assert build.converts_once()


def test_every_file_that_is_read_counts(build: Build) -> None:
    save_model("before/m.onnx")
    save_model("after/m.onnx")
    save_sample("samples/test_data_set_0/x.npy")
    save_sample("inputs/x.npy")
    np.savez("more.npz", x=floats(3, 64))
    Path("m.plan").write_text("w int8\n")
    shutil.copytree(PITH.parents[1] / "lib", "own/lib", symlinks=True)
    Path("own/bin").mkdir()
    program = Path(shutil.copy(PITH, "own/bin")).resolve()
    flags = "--prepend before/m.onnx --append after/m.onnx --plan m.plan --weights auto --max-mb 1"
    flags += " --samples samples --samples more.npz --verify --inputs inputs"
    build.define("m.onnx", *flags.split(), program=program)
    assert build.converts_once()
    models = [
        Path(part, file) for part in ("", "before", "after") for file in ("m.onnx", "weights.bin")
    ]
    for file in *models, *Path().rglob("*.np?"), Path("m.plan"), program:
        file.touch()
        assert build.converts_once(), file


def test_samples_come_and_go(build: Build) -> None:
    save_sample("test/test_data_set_0/x.npy")
    save_sample("later/x.npy")
    Path("test/notes.txt").touch()
    build.define("m.onnx", "--weights=auto", "--max-mb=1", "--samples=test")
    assert build.converts_once()
    Path("test/notes.txt").write_text("No conversion reads this.")
    assert not build.converts()
    Path("later").rename("test/test_data_set_1")
    assert build.converts_once()
    shutil.rmtree("test/test_data_set_0")
    assert build.converts_once()


def test_samples_in_nested_folders(build: Build) -> None:
    save_sample("all/cats/a.npy")
    save_sample("later.npy")
    Path("all/dogs").mkdir()
    build.define("m.onnx", "--weights=auto", "--max-mb=1", "--samples=all")
    assert build.converts_once()
    Path("all/cats/a.npy").touch()
    assert build.converts_once()
    Path("later.npy").rename("all/dogs/b.npy")
    assert build.converts_once()
    Path("all/cats/a.npy").unlink()
    assert build.converts_once()


def test_the_output_may_lie_among_the_samples(build: Build) -> None:
    save_sample("set/x.npy")
    words = ["m.onnx", "--weights=auto", "--max-mb=1", "--samples=set", "--save-plan=set/m.plan"]
    build.define(*words, output="set/m.pith", depfile="set/m.d", setting="restat = 1")
    assert build.converts_once()
    Path("set/x.npy").touch()
    assert build.converts_once()


def test_the_working_folder_may_hold_the_samples(build: Build) -> None:
    save_sample("test_data_set_0/x.npy")
    build.define("m.onnx", "--weights=auto", "--max-mb=1", "--samples=.")
    assert build.converts()
    # Ninja itself writes there during every build.
    assert build.tool == "ninja" or not build.converts()
    save_sample("test_data_set_1/x.npy")
    assert build.converts()


def test_a_source_that_is_gone_fails_only_while_it_is_needed(build: Build) -> None:
    build.define("m.onnx")
    assert build.converts_once()
    Path("weights.bin").unlink()
    for _ in range(2):
        result = build.run()
        assert result.returncode != 0
        assert "the external data file" in result.stdout + result.stderr
    save_model("m.onnx", "renamed.bin")
    assert build.converts_once()


def test_a_lost_depfile_converts_again(build: Build) -> None:
    build.define("m.onnx")
    assert build.converts_once()
    Path("m.d").unlink()
    assert build.converts_once()


@pytest.mark.parametrize("name", ODD_NAMES)
def test_a_source_may_have_any_name(build: Build, name: str) -> None:
    save_model(f"{name}/m.onnx", name)
    build.define(f"{name}/m.onnx")
    assert build.converts_once()
    for neighbour in "a1", "ab":
        save_model(f"{neighbour}/m.onnx", neighbour)
    assert not build.converts()
    Path(name, name).touch()
    assert build.converts_once()
    Path(name, name).unlink()
    assert build.run().returncode != 0
    save_model(f"{name}/m.onnx")
    assert build.converts_once()


@pytest.mark.parametrize("name", ["a b", "a:b", "a;b", "a=b", "1%", "a$b", "a#b", "a*", "a[1]"])
def test_an_output_may_have_an_odd_name(build: Build, name: str) -> None:
    # Where Make needs an escape that Ninja lacks, Ninja must be told to ignore the target.
    setting = "deps = gcc" if set(name) & set(";=%*") else ""
    build.define("m.onnx", output=f"{name}.pith", setting=setting)
    assert build.converts_once()
    Path("weights.bin").touch()
    assert build.converts_once()


def test_the_depfile_may_share_an_odd_folder_with_its_sources(build: Build) -> None:
    save_model("lr=0.1/m.onnx")
    build.define("lr=0.1/m.onnx", depfile="lr=0.1/m.d")
    assert build.converts_once()
    Path("lr=0.1/weights.bin").touch()
    assert build.converts_once()


@pytest.mark.parametrize("folder", ["plain", "lr=0.1"])
def test_a_moved_project_follows_its_own_files(build: Build, folder: str) -> None:
    save_model(f"first/{folder}/m.onnx")
    os.chdir("first")
    build.define(f"{folder}/m.onnx")
    assert build.converts_once()
    os.chdir(shutil.copytree(".", "../second", symlinks=True))
    assert not build.converts()
    Path(folder, "weights.bin").touch()
    assert build.converts_once()


def test_no_output_is_written_without_its_depfile(affine_onnx: Path, fails: Fails) -> None:
    assert "no/m.d" in fails(SYSTEM, "convert", affine_onnx, "-o", "m.pith", "--depfile=no/m.d")
    assert "line break" in fails(USAGE, "convert", affine_onnx, "-o", "a\n.pith", "--depfile=m.d")
    assert list(Path().iterdir()) == [Path("affine.onnx")]


def test_a_depfile_overwrites_no_source(affine_onnx: Path, fails: Fails) -> None:
    source = affine_onnx.read_bytes()
    for path in affine_onnx, "out.pith":
        arguments = (affine_onnx, "-o", "out.pith", "--depfile", path)
        assert "would overwrite" in fails(USAGE, "convert", *arguments)
    assert affine_onnx.read_bytes() == source
    assert report("inspect", "out.pith")["format"] == "pith"
