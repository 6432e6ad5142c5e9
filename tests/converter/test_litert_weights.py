"""Weights of 4 bits or in blocks stay small in a LiteRT file, and exact unless asked otherwise."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from development import driver, litert
from development.comparison import relative_error
from development.data_sets import Array
from support import check_litert, converted, f32, floats, i64, reference_outputs, save, with_weights
from support.microsoft import opened
from support.single import Fed, Graph, single

Feed = Mapping[str, Array]
ROWS = 256
PRODUCTS = {"FULLY_CONNECTED", "BATCH_MATMUL", "CONV_2D"}


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


def codes(bits: int, *shape: int) -> Array:
    return np.random.default_rng(shape).integers(0, 1 << bits, shape)


def packed(integers: Array, bits: int) -> Array:
    count = 8 // bits
    whole = np.pad(integers, [(0, 0)] * (integers.ndim - 1) + [(0, -integers.shape[-1] % count)])
    return np.asarray(sum(whole[..., i::count] << bits * i for i in range(count)), np.uint8)


def nibbles(*shape: int, signed: bool = True) -> Array:
    element = helper.tensor_dtype_to_np_dtype(TensorProto.INT4 if signed else TensorProto.UINT4)
    return np.asarray((codes(4, *shape) - 8 * signed).astype(element))


def nbits(columns: int, block: int, zeros: str, bits: int = 4, **more: int) -> onnx.ModelProto:
    """A MatMulNBits of open sizes, with a bias and a relu. Half of its scales are negative."""
    blocks = -(-columns // block)
    zero_points = {
        "none": None,
        "packed": packed(codes(bits, ROWS, blocks), bits),
        "float": f32(floats(ROWS, blocks, seed=1) + 8),
    }[zeros]
    graph = Graph()
    y = graph.add(
        "com.microsoft.MatMulNBits",
        graph.name(Fed(floats(1, 1, columns)), "x"),
        packed(codes(bits, ROWS, blocks, block), bits),
        floats(ROWS, blocks) / 64,
        *(zero_points, None, floats(ROWS)),
        **{"K": columns, "N": ROWS, "bits": bits, "block_size": block} | more,
    )
    return opened(graph.model(graph.add("Relu", y)), {3: (0, 1)})


def batches(columns: int) -> list[Feed]:
    return [{"x": floats(*sizes, columns)} for sizes in [(2, 3), (3, 2), (0, 2), (3, 2), (1, 1)]]


def judge(
    model: onnx.ModelProto,
    feeds: Sequence[Feed],
    *flags: str,
    error: float = 1e-5,
    reference: onnx.ModelProto | None = None,
) -> Any:
    """Holds LiteRT to ONNX Runtime, and returns what `inspect` says of the file."""
    expected = [reference_outputs(reference or model, feed) for feed in feeds]
    with converted(model, flags, ".tflite") as path:
        for delegate in True, False:
            for answer, wanted in zip(litert.run(path, feeds, delegate), expected, strict=True):
                assert relative_error(answer, wanted) <= error
        left = set(litert.left_by_xnnpack(path))
        return driver.report("inspect", path) | {"left": left}


def is_small(report: Any, model: onnx.ModelProto) -> bool:
    return bool(report["bytes"] < 1.1 * model.ByteSize() + 10000)


@pytest.mark.parametrize("zeros", ["none", "packed", "float"])
@pytest.mark.parametrize(("columns", "block"), [(256, 32), (256, 16), (200, 64), (127, 128)])
def test_blocks_of_nibbles_are_widened_exactly(columns: int, block: int, zeros: str) -> None:
    model = nbits(columns, block, zeros)
    report = judge(model, batches(columns))
    assert is_small(report, model)
    assert not report["left"] & PRODUCTS


@pytest.mark.parametrize("zeros", ["none", "packed"])
@pytest.mark.parametrize("bits", [2, 8])
def test_other_widths(bits: int, zeros: str) -> None:
    model = nbits(256, 64, zeros, bits)
    report = judge(model, batches(256))
    assert report["bytes"] < 1.2 * model.ByteSize() + 6000
    assert not report["left"] & PRODUCTS


@pytest.mark.parametrize("zeros", ["none", "packed", "float"])
@pytest.mark.parametrize(("columns", "block"), [(256, 32), (200, 64), (127, 128)])
def test_a_source_may_allow_the_kernel_on_nibbles(columns: int, block: int, zeros: str) -> None:
    model = nbits(columns, block, zeros, accuracy_level=4)
    exact = nbits(columns, block, zeros)
    report = judge(model, batches(columns), error=0.02, reference=exact)
    assert is_small(report, model)
    assert "BATCH_MATMUL" not in report["operators"]
    assert "FULLY_CONNECTED" not in report["left"]


def test_the_user_has_the_last_word_on_that_kernel() -> None:
    exact, allowing = nbits(256, 32, "none"), nbits(256, 32, "none", accuracy_level=4)
    asked = judge(exact, batches(256), "--activations=int8", error=0.02)
    assert "BATCH_MATMUL" not in asked["operators"]
    judge(allowing, batches(256), "--disable=quantized-product", reference=exact)


def test_blocks_that_the_kernel_lacks_stay_exact() -> None:
    model = nbits(256, 16, "none", accuracy_level=4)
    judge(model, batches(256), reference=nbits(256, 16, "none"))


def test_an_old_runtime_cannot_load_blocks() -> None:
    schema = litert.module("schema_py_generated")
    with converted(nbits(256, 32, "none", accuracy_level=4), [], ".tflite") as path:
        file = schema.ModelT.InitFromPackedBuf(path.read_bytes())
    dense = schema.BuiltinOperator.FULLY_CONNECTED
    assert max(code.version for code in file.operatorCodes if code.builtinCode == dense) == 14


@pytest.mark.parametrize("has_zero_points", [False, True])
@pytest.mark.parametrize("columns", [96, 70, 15])
def test_only_the_rows_of_a_table_that_are_asked_for_are_widened(
    columns: int, has_zero_points: bool
) -> None:
    blocks = -(-columns // 32)
    model, feed = single(
        "com.microsoft.GatherBlockQuantized",
        nibbles(1000, columns, signed=not has_zero_points),
        Fed(i64([[0, 999, -1], [5, 5, -1000]])),
        floats(1000, blocks),
        nibbles(1000, blocks, signed=False) if has_zero_points else None,
        block_size=32,
    )
    [name] = feed
    report = judge(opened(model, {2: (0, 1)}), [feed, {name: i64([[7]])}])
    assert report["bytes"] < 1000 * blocks * 22 + 6000
    assert report["operators"]["EMBEDDING_LOOKUP"] == 1 + has_zero_points


def dequantized(body: str, shape: str, weights: Array, axis: int, block: int) -> onnx.ModelProto:
    counts = list(weights.shape) if block else [weights.shape[axis]]
    if block:
        counts[axis] = -(-counts[axis] // block)
    text = f"w = DequantizeLinear<axis={axis}, block_size={block}>(q, s)  {body}"
    return with_weights(f"g (float[{shape}] x) => (y) {{ {text} }}", q=weights, s=floats(*counts))


@pytest.mark.parametrize(("axis", "block"), [(0, 0), (1, 0), (0, 32), (1, 32), (0, 48)])
def test_a_dequantized_matrix(axis: int, block: int) -> None:
    model = dequantized("y = MatMul(x, w)", "n,128", nibbles(128, 192), axis, block)
    report = judge(model, [{"x": floats(3, 128)}, {"x": floats(1, 128)}])
    assert report["bytes"] < 1.2 * model.ByteSize() + 6000
    assert report["left"] == {"DEQUANTIZE"}


@pytest.mark.parametrize(("axis", "block"), [(0, 0), (1, 32)])
@pytest.mark.parametrize(
    ("attributes", "window"),
    [
        ("", (1, 1)),
        ("<pads=[1,1,1,1]>", (3, 3)),
        ("<pads=[0,2,1,0], strides=[2,3], dilations=[2,1]>", (2, 3)),
        ("<pads=[2,2]>", (5,)),
    ],
)
def test_xnnpack_multiplies_a_convolutions_patches(
    attributes: str, window: tuple[int, ...], axis: int, block: int
) -> None:
    shape = ",".join(["n", "64", *"hw"[: len(window)]])
    body = f"c = Conv{attributes}(x, w)  y = Relu(c)"
    model = dequantized(body, shape, nibbles(96, 64, *window), axis, block)
    feeds = [{"x": floats(2, 64, *sizes[: len(window)])} for sizes in [(7, 8), (4, 3)]]
    report = judge(model, feeds)
    assert is_small(report, model)
    assert not report["left"] & PRODUCTS


@pytest.mark.parametrize("body", ["y = Conv<group=2>(x, w)", "y = ConvTranspose(x, w)"])
def test_other_convolutions_stay_small(body: str) -> None:
    model = dequantized(body, "1,64,5,5", nibbles(64, 32, 3, 3), 1, 16)
    assert is_small(judge(model, [{"x": floats(1, 64, 5, 5)}]), model)


def test_bytes_with_a_zero_point_for_each_channel_stay_bytes() -> None:
    model = with_weights(
        """g (float[2,256] x) => (y) {
            w = DequantizeLinear<axis=1>(q, s, z)  y = MatMul(x, w) }""",
        q=codes(8, 256, 128).astype(np.uint8),
        s=floats(128),
        z=codes(8, 128).astype(np.uint8),
    )
    report = judge(model, [{"x": floats(2, 256)}])
    assert is_small(report, model)
    assert not report["left"]


def test_an_integer_graph_reads_nibbles() -> None:
    model = with_weights(
        """g (float[3,256] x) => (y) {
            p = QuantizeLinear(x, s, z)  a = DequantizeLinear(p, s, z)
            w = DequantizeLinear<axis=1>(q, scales)  b = MatMul(a, w)
            r = QuantizeLinear(b, s, z)  y = DequantizeLinear(r, s, z) }""",
        q=nibbles(256, 128),
        scales=f32(np.linspace(0.005, 0.01, 128)),
        s=f32(0.03),
        z=np.array(3, "i1"),
    )
    report = judge(model, [{"x": floats(3, 256)}], error=0.02)
    assert is_small(report, model)
    assert not report["left"]


NETWORK = with_weights(
    """g (int64[n] ids) => (y) {
        x = Gather(table, ids)  a = MatMul(x, first)  h = Tanh(a)  y = MatMul(h, last) }""",
    table=floats(300, 128),
    first=floats(128, 256) / 12,
    last=floats(256, 128) / 16,
)


@pytest.mark.parametrize(
    ("precision", "bits", "error"),
    [
        ("int4", 5, 0.25),
        ("int4/channel", 4.5, 0.3),
        ("int8/64", 9, 0.02),
        ("sym8", 9, 0.02),
        ("int6", 9, 0.08),
        ("int5", 9, 0.15),
        ("lut4", 9, 0.25),
    ],
)
@pytest.mark.parametrize("flags", [[], ["--activations=int8"]], ids=["exact", "bytes"])
def test_each_precision(precision: str, bits: float, error: float, flags: list[str]) -> None:
    feeds = [{"ids": i64(range(0, 300, 7))}]
    report = judge(NETWORK, feeds, f"--weights={precision}", *flags, error=error)
    assert report["bytes"] < NETWORK.ByteSize() * bits / 32 + 12000
    assert not report["left"] & PRODUCTS


def test_a_precision_that_takes_whole_bytes_says_so() -> None:
    source = save(NETWORK, Path("m.onnx"))
    result = driver.call("convert", source, "--output=m.tflite", "--weights=int5")
    assert "8 bits for each weight of int5" in result.stderr


@pytest.mark.parametrize("flags", [[], ["--activations=int8"]], ids=["exact", "bytes"])
def test_the_tools_read_blocks_back(flags: list[str]) -> None:
    source = save(NETWORK, Path("m.onnx"))
    driver.convert(source, Path("a.tflite"))
    driver.convert(source, Path("b.tflite"), "--weights=int4", *flags)
    shown = driver.call("diff", "a.tflite", "b.tflite").stdout
    for name in "table", "first", "last":
        assert re.search(
            rf"{name} .* f32 -> i4, blocks of 32 +values differ by \d(\.\d)?%", shown
        ), shown


@pytest.mark.parametrize("flags", [[], ["--activations=int8"]], ids=["exact", "bytes"])
def test_a_source_in_half_floats(flags: list[str]) -> None:
    model, feed = single(
        "com.microsoft.MatMulNBits",
        Fed(floats(3, 256).astype(np.float16)),
        packed(codes(4, ROWS, 8, 32), 4),
        (floats(ROWS, 8) / 64).astype(np.float16),
        **{"K": 256, "N": ROWS, "block_size": 32},
    )
    assert is_small(judge(model, [feed], *flags, error=0.02 if flags else 2e-3), model)


def test_samples_choose_the_nibbles() -> None:
    feed = {"ids": i64(range(300))}
    np.savez("sample.npz", ids=feed["ids"])
    report = judge(NETWORK, [feed], "--weights=int4", "--samples=sample.npz", error=0.25)
    assert report["bytes"] < NETWORK.ByteSize() / 5


def test_a_table_that_is_also_the_last_layer_is_stored_once() -> None:
    model = with_weights(
        """g (int64[n] ids) => (y) {
            w = DequantizeLinear<axis=1, block_size=32>(q, s)
            x = Gather(w, ids)  y = Gemm<transB=1>(x, w) }""",
        q=nibbles(1000, 128),
        s=floats(1000, 4),
    )
    assert judge(model, [{"ids": i64([3, 999])}])["bytes"] < 1.4 * model.ByteSize()


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize(
    ("body", "given", "shape"),
    [
        ("MatMul(w, x)", (32, 8), (4, 16, 32)),
        ("MatMul(x, w)", (4, 1, 2, 3, 16), (4, 1, 2, 16, 32)),
        ("Mul(x, w)", (8, 8, 1, 8, 16), (8, 8, 1, 8, 16)),
    ],
)
def test_scales_follow_their_axis_through_a_reshape(
    bits: int, body: str, given: tuple[int, ...], shape: tuple[int, ...]
) -> None:
    integers = nibbles(*shape) if bits == 4 else (codes(8, *shape) - 128).astype(np.int8)
    for axis, size in enumerate(shape):
        model = with_weights(
            f"""g (float{list(given)} x) => (y) {{
            w = DequantizeLinear<axis={axis}>(q, s)  y = {body} }}""",
            q=integers,
            s=f32(np.linspace(0.001, 0.01, size)),
        )
        check_litert(model, {"x": floats(*given)})
