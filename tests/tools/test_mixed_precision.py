"""`--weights auto`, plans, and how lossy files are judged."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from onnx import numpy_helper

from development import driver
from development.driver import FAILED, INVALID, USAGE, call, report
from support import floats, parse, save, with_weights

Fails = Callable[..., str]
AUTO = ["m.onnx", "-o", "m.pith", "--weights=auto", "--samples=a.npz", "--samples=b.npz"]


@pytest.fixture(autouse=True)
def model() -> None:
    """Two equally large matrices, of which `faint` hardly reaches the output."""
    proto = parse("""g (float[n,128] x) => (float[n,128] y) {
        strong = MatMul(x, loud)
        weak = MatMul(x, faint)
        sum = Add(strong, weak)
        y = Softmax(sum)
    }""")
    for name, scale in ("loud", 0.2), ("faint", 0.002):
        matrix = floats(128, 128, seed=len(name)) * np.float32(scale)
        proto.graph.initializer.append(numpy_helper.from_array(matrix, name))
    save(proto, Path("m.onnx"))
    np.savez("a.npz", x=floats(8, 128))
    np.savez("b.npz", x=floats(9, 128))


def widths(conversion: Any) -> dict[str, str]:
    return {tensor["name"]: tensor["width"].split("/")[0] for tensor in conversion["weights"]}


def test_the_bytes_go_to_the_tensor_that_matters() -> None:
    conversion = report("convert", *AUTO, "--max-mb=0.0285")
    assert conversion["bytes"] <= 28500
    assert widths(conversion) == {"loud": "int8", "faint": "lut4"}
    effects = {
        each["name"]: each["sensitivity"] for each in conversion["automatic_weights"]["tensors"]
    }
    assert effects["loud"] > 0.99


def test_the_few_tensors_that_matter_are_found_among_many() -> None:
    """There are more tensors than trials, and their own rounding errors are all alike."""
    count, strong = 150, {"w17", "w94"}
    nodes = (f"p{i} = MatMul(x, w{i})  s{i + 1} = Add(s{i}, p{i})" for i in range(count))
    text = f"""g (float[n,64] x) => (float[n,64] s{count}) {{ s0 = Sin(x) {" ".join(nodes)} }}"""
    scales = {f"w{i}": np.float32(1 if f"w{i}" in strong else 0.01) for i in range(count)}
    weights = {name: floats(64, 64, seed=i) * scales[name] for i, name in enumerate(scales)}
    save(with_weights(text, **weights), Path("m.onnx"))
    np.save("x.npy", floats(32, 64))
    conversion = report("convert", *AUTO[:4], "--samples=x.npy", "--min-cosine=0.9999")
    assert {name for name, width in widths(conversion).items() if width != "int4"} == strong


def test_the_cosine_holds_on_every_sample() -> None:
    """One sample of many reads only weights that round badly, beside a few that are large."""
    matrix = floats(128, 128)
    matrix[::8] *= 12
    text = "g (float[1,128] x) => (float[1,128] y) { y = MatMul(x, w) }"
    save(with_weights(text, w=matrix), Path("m.onnx"))
    rows = floats(400, 128, seed=1)
    np.save("easy.npy", rows)
    rows[3, ::8] = 0
    np.save("all.npy", rows)
    words = ["convert", *AUTO[:4], "--min-cosine=0.98"]
    assert widths(report(*words, "--samples=easy.npy")) == {"w": "int5"}
    assert widths(report(*words, "--samples=all.npy")) == {"w": "int6"}


def test_a_tensor_that_matters_on_one_sample_of_many() -> None:
    text = """g (float[1,128] x, float[1,128] u) => (float[1,128] y) {
        a = MatMul(x, usual)  b = MatMul(u, rare)  y = Add(a, b) }"""
    model = with_weights(text, usual=floats(128, 128), rare=floats(128, 128, seed=1))
    save(model, Path("m.onnx"))
    u = np.zeros((400, 128))
    u[3] = floats(128)
    np.savez("all.npz", x=floats(400, 128, seed=2), u=u)
    conversion = report("convert", *AUTO[:4], "--samples=all.npz", "--min-cosine=0.9999")
    assert widths(conversion) == {"usual": "int8", "rare": "int8"}


def test_a_cosine_gets_the_smallest_file_that_keeps_it() -> None:
    loose, strict = (report("convert", *AUTO, f"--min-cosine={each}") for each in (0.5, 0.9995))
    assert widths(loose) == {"loud": "int4", "faint": "int4"}
    assert widths(strict) == {"loud": "int8", "faint": "int4"}
    assert strict["automatic_weights"]["cosine"] >= 0.9995


def test_a_width_by_name_stays() -> None:
    conversion = report("convert", *AUTO, "--min-cosine=0.5", "--width=faint=f16")
    assert widths(conversion) == {"loud": "int4", "faint": "f16"}


def test_a_budget_that_cannot_be_kept_writes_nothing(fails: Fails) -> None:
    assert "still has" in fails(FAILED, "convert", *AUTO, "--max-mb=0.001")
    assert "takes" in fails(FAILED, "convert", *AUTO, "--max-mb=0.02", "--min-cosine=0.9999")
    assert not Path("m.pith").exists()


def test_a_plan_gives_the_same_bytes_without_samples() -> None:
    report("convert", *AUTO, "--max-mb=0.03", "--save-plan=m.plan")
    typed = "\ufeff" + Path("m.plan").read_text().replace(" int", "\t int").replace(
        "\n", " \r\n\r\n"
    )
    Path("typed.plan").write_bytes(typed.encode())
    for plan in "m.plan", "typed.plan":
        driver.convert(Path("m.onnx"), Path("again.pith"), f"--plan={plan}", "--depfile=m.d")
        assert Path("again.pith").read_bytes() == Path("m.pith").read_bytes()
        assert plan in Path("m.d").read_text()


@pytest.mark.parametrize(
    "line", ["faint", "faint int3", "faint int5/8", "loud int4", "faint int8 more"]
)
def test_a_mistake_in_a_plan_names_its_line(line: str, fails: Fails) -> None:
    Path("m.plan").write_text(f"loud int8\n{line}\n")
    assert "m.plan:2: " in fails(INVALID, "convert", "m.onnx", "-o", "m.pith", "--plan=m.plan")


def test_auto_needs_samples_and_a_budget(fails: Fails) -> None:
    assert "--max-mb" in fails(USAGE, "convert", *AUTO)
    assert "needs --weights auto" in fails(USAGE, "convert", *AUTO[:3], "--max-mb=1")
    assert "--save-plan" in fails(USAGE, "inspect", "m.onnx", "--weights=auto")


def test_a_lossy_file_is_judged_by_its_cosine() -> None:
    driver.convert(Path("m.onnx"), Path("m.pith"), "--weights=int8")
    verdict = report("verify", "m.onnx", "m.pith")
    assert (verdict["is_lossy"], verdict["min_cosine"], verdict["tolerance"]) == (True, 0.99, None)
    y = verdict["outputs"][0]
    assert (0.999 < y["cosine"] < 1, y["top_1"] > 0.8, 0 < y["kl"] < 1e-3) == (True, True, True)
    assert call("verify", "m.onnx", "m.pith", "--tolerance=1e-3").returncode == FAILED
    assert call("verify", "m.onnx", "m.pith", "--min-cosine=0.999999").returncode == FAILED
