"""PyTorch's exported atan2 is a true one on a spectrum, and means what it says elsewhere."""

from __future__ import annotations

import numpy as np
import onnx
import pytest

from development.data_sets import Array
from support import check, f32, floats, i64, litert_outputs, outputs, with_weights

ATAN2 = """
  ratio = Div(im, re)  angle = Atan(ratio)
  upper = Greater(im, zero)  left = Less(re, zero)
  plus = Add(angle, pi)  minus = Sub(angle, pi)
  turned = Where(upper, plus, minus)  whole = Where(left, turned, angle)
"""
ENDINGS = {
    "torchscript": "phase = Identity(whole)",
    "dynamo": "nan = IsNaN(whole)  phase = Where(nan, zero, whole)",
}
STFT = """
  spectrum = STFT<onesided = 1>(signal, step, window, length)
  re = Gather<axis = 3>(spectrum, i0)  im = Gather<axis = 3>(spectrum, i1)
"""
STEP = 5
SIGNALS = [floats(1, 200), np.zeros((1, 200), np.float32)]


def hann(length: int) -> Array:
    return f32(np.hanning(length + 1)[:length])


def phase_model(
    parts: str, length: int = 20, ending: str = "torchscript", **more: Array
) -> onnx.ModelProto:
    return with_weights(
        f"g (float[1, n] signal) => (phase) {{ {parts} {ATAN2} {ENDINGS[ending]} }}",
        **{"step": i64(STEP), "length": i64(length), "window": hann(length)},
        **{"i0": i64(0), "i1": i64(1), "zero": f32(0), "pi": f32(np.pi)},
        **more,
    )


def phases(signal: Array, length: int = 20) -> Array:
    frames = np.lib.stride_tricks.sliding_window_view(signal, length, axis=1)[:, ::STEP]
    # Adding zero makes every zero positive.
    return f32(np.angle(np.fft.rfft((frames * hann(length)).astype(float)) + 0.0))


@pytest.mark.parametrize("flags", [[], ["--math=exact"], ["--math=fast"], ["--disable=all"]])
def test_a_signal_below_zero(flags: list[str]) -> None:
    signal = f32([-0.006 + 0.002 * np.sin(np.arange(200) * 0.05)])
    expected = phases(signal)
    assert (expected[..., 0] == f32(np.pi)).all()
    check(phase_model(STFT), {"signal": signal}, {"phase": expected}, flags=flags)


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("length", [16, 20, 37, 74])
def test_real_frequencies_and_silence(length: int, ending: str) -> None:
    model = phase_model(STFT, length, ending)
    for signal in SIGNALS:
        check(model, {"signal": signal}, {"phase": phases(signal, length)})


@pytest.mark.parametrize("signal", SIGNALS)
def test_in_litert(signal: Array) -> None:
    for answer in litert_outputs(phase_model(STFT), [{"signal": signal}]):
        np.testing.assert_allclose(answer["phase"], phases(signal), atol=1e-4)


@pytest.mark.parametrize("level", [-0.02944, -0.02945, -1e-20])
def test_noise_has_no_phase(level: float) -> None:
    expected = np.zeros((1, 5, 11), np.float32)
    expected[..., 0] = np.pi
    check(phase_model(STFT), {"signal": np.full((1, 40), level, np.float32)}, {"phase": expected})


def by_convolution(cosines: Array, sines: Array) -> onnx.ModelProto:
    parts = """
      x = Unsqueeze(signal, axes)
      re = Conv<strides = [5]>(x, cosines)  im = Conv<strides = [5]>(x, sines)
    """
    return phase_model(parts, axes=i64([1]), cosines=cosines[:, None], sines=sines[:, None])


@pytest.mark.parametrize("signal", SIGNALS)
def test_a_transform_by_convolution(signal: Array) -> None:
    basis = np.fft.rfft(np.eye(20), axis=0) * hann(20)
    model = by_convolution(f32(basis.real), f32(basis.imag))
    check(model, {"signal": signal}, {"phase": phases(signal).transpose(0, 2, 1)}, atol=1e-4)


@pytest.mark.parametrize(
    ("change", "half_turn"),
    [
        ("im = Neg(plain)", -np.pi),
        ("minus_im = Neg(plain)  im = Add(minus_im, zero)", np.pi),
        ("im = Clip(plain, zero, pi)", np.pi),
    ],
)
@pytest.mark.parametrize(
    "transform",
    [
        STFT.replace("im =", "plain ="),
        "x = Slice(signal, start, end, axes)  re = MatMul(x, cos)  plain = MatMul(x, sin)",
    ],
)
def test_a_zero_has_the_sign_that_the_model_gives_it(
    transform: str, change: str, half_turn: float
) -> None:
    basis = np.fft.rfft(np.eye(20), axis=1) * hann(20)[:, None]
    bounds = {"start": i64([0]), "end": i64([20]), "axes": i64([1])}
    model = phase_model(f"{transform} {change}", cos=f32(basis.real), sin=f32(basis.imag), **bounds)
    phase = outputs(model, {"signal": -abs(floats(1, 40))})["phase"]
    assert (phase[..., 0] == f32(half_turn)).all()


def test_a_learned_convolution_is_no_transform() -> None:
    model = by_convolution(floats(11, 20), floats(11, 20, seed=1) * f32(np.arange(11))[:, None])
    check(model, {"signal": floats(1, 200)})


def test_other_operands_keep_the_formula() -> None:
    model = phase_model("re = Identity(signal)  im = Abs(other)", other=f32([0, 0, 1]))
    check(model, {"signal": f32([[-1, 0, -1]])}, {"phase": f32([[-np.pi, np.nan, 0.75 * np.pi]])})
