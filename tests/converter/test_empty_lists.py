"""What an empty list of axes means to each operator, against ONNX Runtime."""

import onnx
import pytest

from support import check, floats, i64, litert_outputs, parse, with_weights


def with_empty_axes(text: str, opset: int) -> onnx.ModelProto:
    model = parse(text, opset)
    axes = onnx.helper.make_attribute("axes", [], attr_type=onnx.AttributeProto.INTS)
    model.graph.node[-1].attribute.append(axes)
    return model


@pytest.mark.parametrize("op", ["Squeeze", "Unsqueeze", "ReduceSum", "ReduceL2"])
@pytest.mark.parametrize("shape", ["1,3,1", "a,b,c"])
def test_empty_axes(op: str, shape: str) -> None:
    x = {"x": floats(1, 3, 1)}
    check(with_empty_axes(f"g (float[{shape}] x) => (float[] y) {{ y = {op}(x) }}", 11), x)
    body = f"=> (float[] y) {{ y = {op}(x, axes) }}"
    check(with_weights(f"g (float[{shape}] x) {body}", axes=i64([])), x)
    for length in "0", "n":
        check(f"g (float[{shape}] x, int64[{length}] axes) {body}", x | {"axes": i64([])})
    check(f"g (float[{shape}] x, int64[n] axes) {body}", x | {"axes": i64([2])})


def test_squeeze_of_all_axes_in_litert() -> None:
    text = "g (float[1,3,1] x) => (float[] y) { y = Squeeze(x, axes) }"
    for result in litert_outputs(with_weights(text, axes=i64([])), [{"x": floats(1, 3, 1)}]):
        assert result["y"].tolist() == floats(1, 3, 1).ravel().tolist()


def test_resize_takes_no_axes_for_all() -> None:
    text = """g (float[1,1,2,3] x) => (float[] y) <float[4] scales = {1, 1, 2, 2}>
              { y = Resize(x, "", scales) }"""
    check(with_empty_axes(text, 19), {"x": floats(1, 1, 2, 3)})
