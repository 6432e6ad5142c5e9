"""States as LiteRT's variables, beside ONNX Runtime with the states fed by hand."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest

from development import driver, litert
from development.comparison import assert_close
from development.data_sets import Array
from support import f32, floats, i64, parse, reference_outputs, save, with_weights
from support.decoders import WORDS, decoder

DELEGATES = pytest.mark.parametrize("delegate", [True, False], ids=["xnnpack", "plain"])


@pytest.fixture(autouse=True)
def _interpreter(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("PITH_PYTHON", sys.executable)
    monkeypatch.setenv("PYTHONPATH", str(litert.install()))


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


def lstm(batch: str) -> onnx.ModelProto:
    state = f"float[1,{batch},4]"
    return with_weights(
        f"""g (float[t,{batch},3] x, {state} h, {state} c) => (y, {state} hn, {state} cn) {{
            y, hn, cn = LSTM<hidden_size=4>(x, w, r, , , h, c) }}""",
        w=floats(1, 16, 3),
        r=floats(1, 16, 4),
    )


CACHE = parse("""g (float[b,n,4] x, float[b,past,4] past_key) => (float[b,n,4] y, present_key) {
    present_key = Concat<axis=1>(past_key, x)
    t = Transpose<perm=[0,2,1]>(present_key)
    s = MatMul(x, t)  p = Softmax(s)  y = MatMul(p, present_key) }""")


def convert(model: onnx.ModelProto, *flags: str) -> Path:
    driver.convert(save(model, Path("m.onnx")), Path("m.tflite"), *flags)
    return Path("m.tflite")


class App:
    """Drives a file through its signatures alone, and holds each step to the reference."""

    def __init__(self, model: onnx.ModelProto, pairs: Mapping[str, str], delegate: bool) -> None:
        path = convert(model, *(f"--state={output}={name}" for output, name in pairs.items()))
        self.model, self.pairs = model, pairs
        self.interpreter = litert.runner_class()(path, delegate).interpreter
        self.interpreter.allocate_tensors()
        self.states: dict[str, Any] = {}

    def call(self, signature: str, **inputs: Array) -> dict[str, Array]:
        return dict(self.interpreter.get_signature_runner(signature)(**inputs))

    def step(self, **inputs: Array) -> None:
        expected = dict(reference_outputs(self.model, inputs | self.states))
        self.states = {name: expected.pop(output) for output, name in self.pairs.items()}
        answer = self.call("serving_default", **inputs) | self.call("get_state")
        wanted = dict(sorted((expected | self.states).items()))
        assert_close(dict(sorted(answer.items())), wanted, rtol=1e-4, atol=1e-5)


@DELEGATES
@pytest.mark.parametrize("batch", ["2", "b"])
def test_a_recurrent_state_outlives_resizing(batch: str, delegate: bool) -> None:
    app = App(lstm(batch), {"hn": "h", "cn": "c"}, delegate)
    for size in (2, 2) if batch == "2" else (2, 3, 1):
        app.states = {name: np.zeros((1, size, 4), np.float32) for name in "hc"}
        for length in 1, 5, 5, 2:
            app.step(x=floats(length, size, 3))
        app.call("reset_state")


@DELEGATES
def test_a_cache_grows_and_can_be_cut(delegate: bool) -> None:
    app = App(CACHE, {"present_key": "past_key"}, delegate)
    for batch in 2, 1:
        app.states = {"past_key": np.zeros((batch, 0, 4), np.float32)}
        for seed, length in enumerate([3, 1, 1, 200, 1]):
            app.step(x=floats(batch, length, 4, seed=seed))
        app.states = {"past_key": app.call("get_state")["past_key"][:, :2].copy()}
        app.call("set_state", **app.states)
        app.step(x=floats(batch, 1, 4))
        app.call("reset_state")


@DELEGATES
def test_a_state_can_be_set_before_the_first_run(delegate: bool) -> None:
    app = App(lstm("b"), {"hn": "h", "cn": "c"}, delegate)
    app.states = {"h": floats(1, 3, 4), "c": floats(1, 3, 4, seed=1)}
    app.call("set_state", **app.states)
    app.step(x=floats(2, 3, 3))


@DELEGATES
def test_states_of_any_type_and_source(delegate: bool) -> None:
    """Two swap places, one has a default, one is a scalar, and one ignores its past."""
    model = with_weights(
        """g (float[2] x, float[2] a, float[2] b, int64 count, bool[1] odd, float[2] last)
            => (float[2] y, float[2] a2, float[2] b2, int64 count2, bool[1] odd2, float[2] last2) {
            a2 = Identity(b)  b2 = Add(a, x)  count2 = Add(count, one)  odd2 = Not(odd)
            last2 = Neg(x)  y = Sub(last, a) }""",
        a=f32([5, 7]),
        one=i64(1),
    )
    app = App(model, {f"{name}2": name for name in ("a", "b", "count", "odd", "last")}, delegate)
    for _ in range(2):
        app.states = {"b": f32([0, 0]), "count": i64(0), "odd": np.array([False])}
        app.states["last"] = f32([0, 0])
        for seed in range(3):
            app.step(x=floats(2, seed=seed))
        app.call("reset_state")


@DELEGATES
def test_an_output_that_a_branch_leaves_empty_keeps_the_state(delegate: bool) -> None:
    model = parse("""g (float[n] x, bool keep, float[m] past_key)
            => (float y, float[k] present_key) {
        present_key = If(keep) <
            then_branch = kept () => (float[0] none) { none = Constant<value = float[0] {}>() },
            else_branch = made () => (float[n] new) { new = Neg(x) }>
        both = Concat<axis=0>(past_key, x)  y = ReduceSum<keepdims=0>(both) }""")
    runner = litert.runner_class()(convert(model, "--state=present_key=past_key"), delegate)
    runner.set_state({"past_key": f32([10])})
    for keep, y in (True, 13), (False, 13), (True, 0), (True, 0):
        assert runner.run([f32([1, 2]), np.array(keep)]) == [("y", y)]
    if delegate:
        driver.report("verify", "m.onnx", "m.tflite")


def test_verify_sees_a_change_to_a_state_that_must_be_kept() -> None:
    def model(unless_made: str) -> onnx.ModelProto:
        return parse(f"""g (float[2] x, bool keep, float[m] past_key)
                => (float[2] y, float[k] present_key) {{
            present_key = If(keep) <
                then_branch = kept () => (float[?] old) {{ old = {unless_made} }},
                else_branch = made () => (float[2] new) {{ new = Neg(x) }}>
            y = Abs(x) }}""")

    path = convert(model("Neg(past_key)"), "--state=present_key=past_key")
    save(model("Constant<value = float[0] {}>()"), Path("other.onnx"))
    np.savez("given.npz", x=f32([1, 2]), keep=np.array(True), past_key=f32([3, 4]))
    shown = driver.call("verify", "other.onnx", path, "--inputs", "given.npz")
    assert shown.returncode == driver.FAILED
    assert "on given.npz, the run fails: it changes the state 'past_key'" in shown.stderr


def test_inspect_shows_the_states_as_for_a_pith_file() -> None:
    path = convert(lstm("b"), "--state=auto")
    driver.convert(Path("m.onnx"), Path("m.pith"), "--state=auto")
    own, other = driver.report("inspect", path), driver.report("inspect", "m.pith")
    assert own["states"] == other["states"] != []
    for side in "inputs", "outputs":
        assert [port["name"] for port in own[side]] == [port["name"] for port in other[side]]
    assert not own["metadata"]


def test_verify_steps_through_the_states() -> None:
    path = convert(CACHE, "--state=auto")
    shown = driver.call("verify", "m.onnx", path, "--json")
    assert shown.returncode == 0, shown.stderr
    assert "after a restore" in shown.stdout
    assert "after a reset" in shown.stdout

    # With a reset that does nothing, single runs are still right.
    schema = litert.module("schema_py_generated")
    file = schema.ModelT.InitFromPackedBuf(path.read_bytes())
    [reset] = [each for each in file.signatureDefs if each.signatureKey == b"reset_state"]
    del file.subgraphs[reset.subgraphIndex].operators[1:]
    builder = schema.flatbuffers.Builder()
    builder.Finish(file.Pack(builder), b"TFL3")
    path.write_bytes(builder.Output())
    broken = driver.call("verify", "m.onnx", path)
    assert broken.returncode == driver.FAILED
    assert "after a reset" in broken.stdout + broken.stderr


@DELEGATES
@pytest.mark.parametrize("style", ["gathered", "grouped"])
def test_a_decoder_takes_only_tokens(style: str, delegate: bool) -> None:
    flags = ["--state=auto", "--tokens-only"]
    runner = litert.runner_class()(convert(decoder(style), *flags), delegate)
    driver.convert(Path("m.onnx"), Path("m.pith"), *flags)
    tokens = i64([np.arange(9) * 5 % WORDS])
    for start, end in (0, 5), (5, 6), (6, 7), (7, 9):
        answer = dict(runner.run([tokens[:, start:end]]))
        np.savez("prompt.npz", input_ids=tokens[:, :end])
        whole = np.asarray(driver.run(Path("m.pith"), Path("prompt.npz"))["logits"])
        assert_close(answer, {"logits": whole[:, start:]}, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--state=auto", "--cache=int8"], "--cache is only for a .pith file"),
        (["--state=auto", "--piece=4"], "--piece is only for a .pith file"),
        (["--state=auto", "--channels-last=past_key"], "which is a state"),
    ],
)
def test_flags_that_are_refused(flags: list[str], words: str) -> None:
    with pytest.raises(driver.PithError, match=words):
        convert(CACHE, *flags)


def test_a_state_needs_a_first_shape() -> None:
    model = parse("""g (float[2] x, float[m] line) => (y, float[m] next) {
        y = ReduceSum(line)  s = ReduceSum(x)  next = Add(line, s) }""")
    with pytest.raises(driver.PithError, match="--dim") as refused:
        convert(model, "--state=next=line")
    assert refused.value.status == driver.UNSUPPORTED
    convert(model, "--state=next=line", "--dim=m=3")


@DELEGATES
def test_states_outlive_the_copy_of_a_shared_view(delegate: bool) -> None:
    """`v` is a view of a sum with two readers, so the product reads a copy."""
    model = with_weights(
        """g (int32[2,3] x, int32[3,2] total) => (int32[2,3] y, int32[3,2] next) {
            d = Abs(x)  s = Add(d, x)  v = Reshape(s, turned)  p = Mul(v, total)
            next = Add(p, one)  y = Neg(s) }""",
        turned=i64([3, 2]),
        one=np.int32(1),
    )
    app = App(model, {"next": "total"}, delegate)
    app.states = {"total": np.zeros((3, 2), np.int32)}
    for _ in range(3):
        app.step(x=np.arange(6, dtype=np.int32).reshape(2, 3))


@pytest.mark.parametrize(("factor", "status"), [(1, 0), (1.3, driver.FAILED)])
def test_verify_expects_a_past_on_the_grid_of_its_layer(factor: float, status: int) -> None:
    """The past joins bytes, and is rounded as they are. A few wrong entries must still show."""
    body = """g (float[1,4,16] x, float[1,28,16] past) => (present, y) {{
        v = MatMul(x, w)  {}  y = MatMul(present, w) }}"""
    weights = {"w": floats(16, 16) / 4}
    np.savez("given.npz", x=floats(1, 4, 16), past=floats(1, 28, 16, seed=1))
    flags = ["--weights=int8", "--activations=int8", "--samples=given.npz"]
    path = convert(
        with_weights(body.format("present = Concat<axis=1>(past, v)"), **weights), *flags
    )
    factors = np.ones((28, 1), np.float32)
    factors[5] = factor
    joins = "p = Mul(past, factors)  present = Concat<axis=1>(p, v)"
    if factor != 1:
        save(with_weights(body.format(joins), **weights, factors=factors), Path("m.onnx"))
    shown = driver.call("verify", "m.onnx", path, "--inputs=given.npz")
    assert shown.returncode == status, shown.stdout + shown.stderr
