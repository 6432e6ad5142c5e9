"""Files in LiteRT's format, judged by its own interpreter and schema."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest

from development import driver, litert
from development.comparison import assert_close, relative_error
from development.environment import ROOT
from support import (
    Model,
    check_litert,
    converted,
    f32,
    floats,
    i64,
    litert_outputs,
    reference_outputs,
    save,
    with_weights,
)


def report(model: Model, *flags: str) -> Any:
    with converted(model, flags, ".tflite") as path:
        return driver.report("inspect", path)


def unpacked(model: Model, *flags: str) -> Any:
    with converted(model, flags, ".tflite") as path:
        return litert.module("schema_py_generated").ModelT.InitFromPackedBuf(path.read_bytes())


def network(image: str = "1,8,16,16") -> onnx.ModelProto:
    return with_weights(
        f"""g (float[{image}] x) => (float[?,10] y) {{
            a = Conv<strides=[2,2], pads=[1,1,1,1]>(x, w1)  b = Relu(a)
            c = Conv<group=32, pads=[1,1,1,1]>(b, w2)  d = Add(c, b)  e = Relu(d)
            f = GlobalAveragePool(e)  h = Flatten(f)  y = MatMul(h, w3) }}""",
        w1=floats(32, 8, 3, 3),
        w2=floats(32, 1, 3, 3),
        w3=floats(32, 10),
    )


def test_the_table_agrees_with_the_schema() -> None:
    schema = litert.module("schema_py_generated")
    unions = {tag: name for name, tag in vars(schema.BuiltinOptions).items() if name[0] != "_"}
    table = (ROOT / "converter/litert/model/builtins.def").read_text()
    rows = re.findall(r"^BUILTIN\((\w+), (\d+), \w+, \d+(?:, (\d+))?", table, re.MULTILINE)
    assert len(rows) == table.count("\nBUILTIN(")
    shared = {"Pool2D": "pool", "Reducer": "reduce|sum|mean", "Random": "random"}
    for name, code, tag in rows:
        assert getattr(schema.BuiltinOperator, name.upper().rstrip("_")) == int(code)
        if tag:
            options = unions[int(tag)].removesuffix("Options")
            assert re.search(shared.get(options, f"^{options.lower()}$"), name.replace("_", ""))


def test_ports_keep_their_names_order_and_types() -> None:
    model = """g (int64[n] z, float[2] a, bool unused)
        => (float[2] y, int64[n] z, float[2] b, float c) {
        y = Neg(a)  b = Identity(y)  c = Constant<value_float=3.0>() }"""
    check_litert(model, {"z": i64([2**40, -1, 0]), "a": floats(2), "unused": np.array(True)})
    file = unpacked(model)
    [main], [signature] = file.subgraphs, file.signatureDefs
    for ports, entries, names in [
        (main.inputs, signature.inputs, [b"z", b"a", b"unused"]),
        (main.outputs, signature.outputs, [b"y", b"z", b"b", b"c"]),
    ]:
        assert [main.tensors[index].name for index in ports] == names
        assert [(e.name, e.tensorIndex) for e in entries] == list(zip(names, ports, strict=True))
    assert list(main.tensors[main.inputs[0]].shapeSignature) == [-1]


def test_the_same_input_gives_the_same_bytes() -> None:
    with converted(network(), (), ".tflite") as a, converted(network(), (), ".tflite") as b:
        assert a.read_bytes() == b.read_bytes()


def test_one_file_serves_every_size() -> None:
    check_litert(
        network("n,8,h,w"), *({"x": floats(*s)} for s in [(1, 8, 9, 9), (3, 8, 4, 7), (1, 8, 9, 9)])
    )


def test_versions_are_the_lowest_that_fit() -> None:
    def versions(groups: int) -> set[tuple[int, int]]:
        text = f"g (float[1,4,5,5] x) => (float[?,?,?,?] y) {{ y = Conv<group={groups}>(x, w) }}"
        codes = unpacked(with_weights(text, w=floats(4, 4 // groups, 3, 3))).operatorCodes
        return {(code.builtinCode, code.version) for code in codes}

    transpose, conv, depthwise = 39, 3, 4
    assert versions(1) == {(transpose, 1), (conv, 1)}
    assert versions(2) == {(transpose, 1), (conv, 6)}
    assert versions(4) == {(transpose, 1), (depthwise, 1)}


def test_a_branch_may_suit_only_the_shapes_that_take_it() -> None:
    model = """g (float[n] x, bool c) => (float[?] y) {
        y = If<then_branch = t () => (float[?] a) {
                 s = Constant<value_ints=[2, 2]>()  m = Reshape(x, s)
                 a = Einsum<equation="ij->i">(m) },
               else_branch = e () => (float[?] b) { b = Neg(x) }>(c) }"""
    check_litert(
        model, {"x": floats(3), "c": np.array(False)}, {"x": floats(4), "c": np.array(True)}
    )


def test_a_branch_that_cannot_run_ends_the_run() -> None:
    model = """g (float[3] x, bool c) => (float[?] y) {
        y = If<then_branch = t () => (float[?] a) {
                 s = Constant<value_ints=[4]>()  a = Reshape(x, s) },
               else_branch = e () => (float[?] b) { b = Neg(x) }>(c) }"""
    [answer, _] = litert_outputs(model, [{"x": f32([1, 2, 3]), "c": np.array(False)}])
    assert_close(answer, {"y": f32([-1, -2, -3])}, 0, 0)
    with pytest.raises(litert.LiteRtError, match="out of bounds"):
        litert_outputs(model, [{"x": floats(3), "c": np.array(True)}])


def test_a_loop_stacks_rows() -> None:
    model = """g (int64 trips, float[n] x) => (float[n] last, float[?,n] rows) {
        last, rows = Loop<body = b (int64 i, bool go, float[n] s)
            => (bool on, float[n] t, float[n] row) {
            on = Identity(go)  t = Add(s, x)  row = Neg(t) }>(trips, , x) }"""
    check_litert(
        model, *({"trips": i64(trips), "x": floats(n)} for trips, n in [(3, 2), (1, 5), (4, 1)])
    )


@pytest.mark.parametrize("steps", ["3", "t"])
def test_recurrent_cells(steps: str) -> None:
    model = with_weights(
        f"""g (float[{steps},2,4] x) => (float[?,2,2,5] y, float[2,2,5] h) {{
            y, h = LSTM<hidden_size=5, direction="bidirectional">(x, w, r, b) }}""",
        w=floats(2, 20, 4),
        r=floats(2, 20, 5),
        b=floats(2, 40),
    )
    check_litert(model, {"x": floats(3, 2, 4)})


def test_every_refusal_is_listed_and_nothing_is_written(tmp_path: Path) -> None:
    model = """g (double[2] x, double[2] d) => (double[2] y, double[2] e) {
        [first] y = Sin(x)  [second] e = Sin(d) }"""
    result = driver.call("convert", save(model, tmp_path / "m.onnx"), "-o", tmp_path / "m.tflite")
    assert result.returncode == driver.UNSUPPORTED
    for words in ['Sin "first"', 'Sin "second"', "--math fast", ".pith"]:
        assert words in result.stderr
    assert not (tmp_path / "m.tflite").exists()


def test_fast_math_computes_doubles_in_float32() -> None:
    check_litert(
        "g (double[2] x) => (double[2] y) { y = Sin(x) }",
        {"x": np.array([1.0, 2.0])},
        flags=["--math=fast"],
    )


def test_defaults_must_be_frozen() -> None:
    model = with_weights(
        "g (float[2] x, float[2] w) => (float[2] y) { y = Mul(x, w) }", w=floats(2)
    )
    with pytest.raises(driver.PithError, match="status 4.*--freeze-defaults"):
        report(model)
    check_litert(model, {"x": f32([1, 2])}, flags=["--freeze-defaults"])


def test_channels_last_inputs() -> None:
    x = floats(1, 8, 16, 16)
    for actual in litert_outputs(
        network(), [{"x": x.transpose(0, 2, 3, 1)}], ["--channels-last=x"]
    ):
        assert relative_error(actual, reference_outputs(network(), {"x": x})) < 1e-5
    assert "TRANSPOSE" not in report(network(), "--channels-last=x")["operators"]
    with pytest.raises(driver.PithError, match="'image', which is no input"):
        report(network(), "--channels-last=image")


@pytest.mark.parametrize(
    ("flags", "share", "tolerance", "widened"),
    [
        (["--weights=f16"], 0.55, 1e-3, 3),
        (["--weights=int8"], 0.3, 2e-2, 2),
        (["--weights=int8", "--activations=int8"], 0.3, 3e-2, 0),
    ],
)
def test_small_weights(flags: list[str], widened: int, share: float, tolerance: float) -> None:
    model = with_weights(
        """g (int64[1,n] ids) => (float[1,n,256] y) {
            a = Gather(table, ids)  b = Transpose<perm=[0,2,1]>(a)  c = Conv<pads=[1,1]>(b, taps)
            d = Transpose<perm=[0,2,1]>(c)  y = MatMul(d, matrix) }""",
        table=floats(300, 128),
        taps=floats(128, 128, 3),
        matrix=floats(128, 256),
    )
    feed = {"ids": i64([[0, 299, -2, 7]])}
    for actual in litert_outputs(model, [feed], flags):
        assert 0 < relative_error(actual, reference_outputs(model, feed)) < tolerance
    small = report(model, *flags)
    assert small["bytes"] < share * report(model)["bytes"]
    assert small["operators"].get("DEQUANTIZE", 0) == widened


@pytest.mark.parametrize("zero", [np.int8(-3), np.uint8(120)])
def test_a_qdq_model_runs_on_integers(zero: np.integer[Any]) -> None:
    def pair(x: str, scale: str) -> str:
        return f"{x}q = QuantizeLinear({x}, {scale}, z)  {x}d = DequantizeLinear({x}q, {scale}, z)"

    model = with_weights(
        f"""g (float[1,16,8,8] x) => (float[1,16,4,4] cd) {{
            {pair("x", "fine")}  w = DequantizeLinear<axis=0>(bytes, scales)
            a = Conv<pads=[1,1,1,1]>(xd, w, bias)  {pair("a", "coarse")}
            b = Add(ad, xd)  {pair("b", "coarse")}
            c = MaxPool<kernel_shape=[2,2], strides=[2,2]>(bd)  {pair("c", "coarse")} }}""",
        bytes=np.clip(floats(16, 16, 3, 3) * 40, -127, 127).astype(np.int8),
        scales=f32(np.linspace(0.001, 0.003, 16)),
        bias=floats(16),
        fine=f32(0.03),
        coarse=f32(0.06),
        z=np.array(zero),
    )
    feed = {"x": floats(1, 16, 8, 8)}
    for actual in litert_outputs(model, [feed]):
        # A value on the edge between two steps may fall to either, in the product and in the sum.
        assert_close(actual, reference_outputs(model, feed), rtol=0, atol=2.01 * 0.06)
    operators = report(model)["operators"]
    assert (operators["QUANTIZE"], operators["DEQUANTIZE"]) == (1, 1)


MIXED = """g (float[n,m,4] x, int64[2] i) => (float[?,?,2,2] y, float[?,?,?] p, float[?,?,?] z) {
    a = Tanh(x)  b = Gather<axis=1>(a, i)  c = Softmax(b)  z = Erf(c)
    s = Constant<value_ints=[0, 0, 2, 2]>()  y = Reshape(a, s)
    l = LogSoftmax(x)  e = Exp(l)  p = Pow(e, x) }"""


@pytest.mark.parametrize("model", [network(), MIXED], ids=["network", "mixed"])
def test_the_report_agrees_with_xnnpack(model: Model) -> None:
    with converted(model, (), ".tflite") as path:
        reported: Counter[str] = Counter()
        for fallback in driver.report("inspect", path)["fallbacks"]["xnnpack"]:
            reported[fallback["operator"]] += fallback["count"]
        assert reported == litert.left_by_xnnpack(path)


def test_the_report_says_what_keeps_a_model_off_the_gpu() -> None:
    assert report(network())["fallbacks"]["gpu"] == []
    reasons = {fallback["reason"] for fallback in report(network("n,8,16,16"))["fallbacks"]["gpu"]}
    assert reasons == {"its sizes are dynamic; fix them with --shape or --dim"}


def test_damaged_files_are_refused() -> None:
    with converted(MIXED, (), ".tflite") as path:
        whole = path.read_bytes()
        for length in [0, 6, 100, len(whole) // 2]:
            path.write_bytes(whole[:length])
            assert driver.call("inspect", path).returncode in (driver.INVALID, driver.SYSTEM)
        for place in range(0, len(whole), len(whole) // 60):
            path.write_bytes(whole[:place] + b"\x7f" + whole[place + 1 :])
            assert driver.call("inspect", path).returncode in (
                0,
                driver.INVALID,
                driver.UNSUPPORTED,
            )


@pytest.mark.parametrize("length", ["s", "5"])
@pytest.mark.parametrize(("start", "end"), [(0, 0), (2, 0), (-2, 0), (3, 1), (7, 9), (0, -9)])
def test_a_slice_of_nothing(length: str, start: int, end: int) -> None:
    text = f"""g (float[b, {length}, 4] x) => (y) {{
        none = Slice(x, start, end, axis)
        y = ReduceSum(none, axis)
    }}"""
    model = with_weights(text, start=i64([start]), end=i64([end]), axis=i64([1]))
    check_litert(model, {"x": floats(2, 5, 4)})
