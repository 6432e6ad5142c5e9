"""`pith convert`: its flags, its report, and its promises about the output file."""

import json
import os
import resource
import shlex
import shutil
import signal
import stat
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from development.data_sets import encode
from development.driver import (
    FAILED,
    INVALID,
    PITH,
    SYSTEM,
    UNSUPPORTED,
    USAGE,
    call,
    convert,
    report,
)
from development.environment import ROOT
from support import check, f32, floats, operators, parse, save

Fails = Callable[..., str]
EARLIER = b"an earlier output"


@pytest.fixture
def earlier_output() -> Path:
    path = Path("out", "model.pith")
    path.parent.mkdir()
    path.write_bytes(EARLIER)
    return path


def assert_untouched(output: Path) -> None:
    assert output.read_bytes() == EARLIER
    assert list(output.parent.iterdir()) == [output]


def heavy_model() -> onnx.ModelProto:
    model = parse("g (float[n, 256] x) => (float[n, 256] y) { y = MatMul(x, weights) }")
    model.graph.initializer.append(numpy_helper.from_array(floats(256, 256), "weights"))
    return model


def test_a_truncated_model(affine_onnx: Path, earlier_output: Path, fails: Fails) -> None:
    affine_onnx.write_bytes(affine_onnx.read_bytes()[:100])
    assert "truncated" in fails(INVALID, "convert", affine_onnx, "-o", earlier_output)
    assert_untouched(earlier_output)


def test_a_failed_verification_says_that_it_wrote_no_file(
    affine_onnx: Path, earlier_output: Path, fails: Fails
) -> None:
    Path("set").mkdir()
    Path("set/input_0.pb").write_bytes(encode("x", f32([[1, 2, 3]]), "tensor"))
    Path("set/output_0.pb").write_bytes(encode("y", f32([[0, 0]]), "tensor"))
    for status, inputs in (FAILED, "set"), (INVALID, "absent"):
        command = ["convert", affine_onnx, "--verify", f"--inputs={inputs}", "--depfile=m.d", "-o"]
        assert fails(status, *command, "new.pith").endswith("\nNo file was written.")
        ending = f"No file was written, and the earlier '{earlier_output}' is untouched."
        assert fails(status, *command, earlier_output).endswith(ending)
        assert call(*command, earlier_output).stderr.endswith(ending + "\n")
    assert not Path("new.pith").exists() and not Path("m.d").exists()
    assert_untouched(earlier_output)


def test_all_unsupported_operators_are_listed(earlier_output: Path, fails: Fails) -> None:
    text = "g (float[2] x) => (float[2] y) { t = acme.Twist(x)  y = acme.Shout(t) }"
    source = save(parse(text, domains={"acme": 1}), Path("model.onnx"))
    message = fails(UNSUPPORTED, "convert", source, "-o", earlier_output)
    assert "Twist" in message
    assert "Shout" in message
    assert_untouched(earlier_output)


def test_running_out_of_room(earlier_output: Path, fails: Fails) -> None:
    def limit() -> None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 16, 1 << 16))

    source = save(heavy_model(), Path("model.onnx"))
    message = fails(SYSTEM, "convert", source, "-o", earlier_output, preexec_fn=limit)
    assert f"cannot write '{earlier_output}'" in message
    assert_untouched(earlier_output)


@pytest.mark.skipif(not hasattr(os, "O_TMPFILE"), reason="needs files without names")
def test_being_killed(earlier_output: Path) -> None:
    # The IR of this model overfills the pipe, which holds the conversion in mid-course.
    chain = "\n".join(f"v{i + 1} = Sin(v{i})" for i in range(5000))
    source = save(f"g (float[2] v0) => (float[2] v5000) {{ {chain} }}", Path("model.onnx"))
    command = [PITH, "convert", source, "-o", earlier_output, "--dump-ir", "all"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        assert process.stdout.readline() == b"# after import\n"
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert_untouched(earlier_output)


def test_parallel_conversions_to_one_path(affine_pith: Path, earlier_output: Path) -> None:
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: convert(Path("affine.onnx"), earlier_output), range(16)))
    assert earlier_output.read_bytes() == affine_pith.read_bytes()
    assert list(earlier_output.parent.iterdir()) == [earlier_output]


def test_permissions_follow_the_umask(affine_onnx: Path) -> None:
    assert call("convert", affine_onnx, "-o", "out.pith", umask=0o027).returncode == 0
    assert stat.S_IMODE(Path("out.pith").stat().st_mode) == 0o640


def test_a_link_is_written_through(affine_pith: Path, earlier_output: Path) -> None:
    Path("link.pith").symlink_to(earlier_output)
    convert(Path("affine.onnx"), Path("link.pith"))
    assert earlier_output.read_bytes() == affine_pith.read_bytes()


def test_a_pipe_is_not_replaced(affine_onnx: Path, fails: Fails) -> None:
    os.mkfifo("pipe")
    fails(USAGE, "convert", affine_onnx, "-o", "pipe")
    assert Path("pipe").is_fifo()


def test_missing_paths(affine_onnx: Path, fails: Fails) -> None:
    assert "nowhere/out.pith" in fails(SYSTEM, "convert", affine_onnx, "-o", "nowhere/out.pith")
    assert "nothing.onnx" in fails(INVALID, "convert", "nothing.onnx", "-o", "out.pith")


@pytest.mark.parametrize("output", ["model.onnx", "./model.onnx", "link", "weights.bin"])
def test_the_models_own_files_are_refused(output: str, fails: Fails) -> None:
    onnx.save(heavy_model(), "model.onnx", save_as_external_data=True, location="weights.bin")
    Path("link").symlink_to("model.onnx")
    before = Path(output).read_bytes()
    assert "would overwrite" in fails(USAGE, "convert", "model.onnx", "-o", output)
    assert Path(output).read_bytes() == before


def test_same_bytes_from_another_folder_on_one_core() -> None:
    def one_core() -> None:
        if hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])

    convert(save(heavy_model(), Path("model.onnx")), Path("first.pith"))
    folder = Path("a folder with spaces")
    folder.mkdir()
    shutil.copy("model.onnx", folder / "other name.onnx")
    again = call("convert", "other name.onnx", "-o", "second.pith", cwd=folder, preexec_fn=one_core)
    assert again.returncode == 0, again.stderr
    assert (folder / "second.pith").read_bytes() == Path("first.pith").read_bytes()


def test_flatc_reads_the_graph(affine_pith: Path) -> None:
    schema = ROOT / "schema" / "pith.fbs"
    subprocess.run(["flatc", "--json", "--strict-json", schema, "--", affine_pith], check=True)
    graph = json.dumps(json.loads(Path("affine.json").read_text()))
    assert '"dense"' in graph
    assert '"batch"' in graph


def test_pins_collect_and_names_hold_any_character() -> None:
    names = ["a=1,b", "it's: b", "--c", "d"]
    graph = helper.make_graph(
        [helper.make_node("Sum", names, ["y"])],
        "g",
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["m", "n"]) for name in names],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)])
    flags = ["--shape=a=1,b=1,2", "--shape=it's: b=1,-1", "--dim=m=1", "--dim=n=2"]
    flags += ["--set=--c=10,20", "--set=d=100"]
    inputs = {"a=1,b": f32([[1, 2]]), "it's: b": f32([[3, 4]])}
    check(model, inputs, {"y": f32([[114, 126]])}, flags=flags)

    source = save(model, Path("model.onnx"))
    first = convert(source, Path("first.pith"), *flags)
    assert [(port["name"], port["type"]) for port in first["inputs"]] == [
        (name, "f32[1,2]") for name in inputs
    ]
    convert(source, Path("reversed.pith"), *reversed(flags))
    convert(source, Path("repeated.pith"), *shlex.split(first["converter_options"]))
    assert len({path.read_bytes() for path in Path().glob("*.pith")}) == 1


def test_exact_math_folds_nothing_that_the_device_might_round_otherwise() -> None:
    model = "g () => (float[2] y) <float[2] c = {1, 2}> { y = Exp(c) }"
    assert operators(model) == {}
    assert operators(model, ["--math=exact"]) == {"exp": 1}


@pytest.mark.parametrize("flag", ["--fold-result-mib=1", "--fold-total-mib=1"])
def test_folding_limits(flag: str) -> None:
    model = """g () => (float[?] y) <float[2] c = {1, 2}, int64[1] repeats = {500000}> {
      y = Tile(c, repeats)
    }"""
    assert operators(model, [flag]) != {}
    check(model, {}, {"y": np.tile(f32([1, 2]), 500000)}, flags=[flag])


def test_freezing_defaults() -> None:
    text = "g (float[2] x, float[2] w) => (float[2] y) <float[2] w = {1, 2}> { y = Add(x, w) }"
    source = save(text, Path("model.onnx"))
    assert [port["has_default"] for port in convert(source, Path("a.pith"))["inputs"]] == [0, 1]
    assert len(convert(source, Path("b.pith"), "--freeze-defaults")["inputs"]) == 1


def test_rules_can_be_counted_limited_and_disabled(affine_onnx: Path) -> None:
    output = Path("out.pith")
    full = convert(affine_onnx, output, "--verify-rewrites")
    assert full["operators"] == {"dense": 1}
    assert full["source"]["operators"] == {"MatMul": 1, "Add": 1, "Relu": 1}
    assert full["bytes"] == output.stat().st_size
    listing = call("convert", affine_onnx, "-o", output, "--hits").stdout
    assert full["rule_hits"]
    assert all(rule in listing for rule in full["rule_hits"])
    for flag in "--disable=all", "--rewrite-limit=0":
        assert sum(convert(affine_onnx, output, flag)["operators"].values()) == 3
    without = convert(affine_onnx, output, "--disable", ",".join(full["rule_hits"]))
    assert not without["rule_hits"].keys() & full["rule_hits"].keys()


def test_the_report_is_a_few_lines(affine_onnx: Path) -> None:
    result = call("convert", affine_onnx, "-o", "out.pith", "--dim", "batch=1")
    assert result.stderr == ""
    lines = result.stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["Wrote", "operators", "size", "working"]
    assert report("inspect", "out.pith")["working_memory"]["bytes"] >= 2 * 4


def test_dumping_the_ir(affine_onnx: Path) -> None:
    text = call("convert", affine_onnx, "-o", "out.pith", "--dump-ir", "import,close").stdout
    assert text.startswith("# after import\ngraph(")
    assert text.count("# after") == 2
    assert convert(affine_onnx, Path("out.pith"), "--dump-ir=all")["format"] == "pith"
