"""Fourier transforms, windows and determinants, mostly against NumPy."""

import numpy as np
import pytest

from development.data_sets import Array
from support import converted, f32, floats, i64, outputs
from support.nodes import node
from support.single import Fed, single


def parts(numbers: Array) -> Array:
    return np.stack([numbers.real, numbers.imag], axis=-1)


@pytest.mark.parametrize("inverse", [0, 1])
@pytest.mark.parametrize("length", [1, 2, 31, 37, 360, 1024, 2 * 1009])
def test_dft_of_any_length(length: int, inverse: int) -> None:
    x = floats(3, length, 2).astype(np.float64)
    expected = (np.fft.ifft if inverse else np.fft.fft)(x[..., 0] + 1j * x[..., 1])
    node("DFT", [x], inverse=inverse).check(parts(expected), rtol=0, atol=1e-11)


@pytest.mark.parametrize("length", [4, 7, 12, 13])
def test_one_sided_dft_crops_and_pads(length: int) -> None:
    x = floats(2, 6, 3, 2)
    forward = node("DFT", [x[..., :1], i64(length), i64(-3)], onesided=1)
    forward.check(parts(np.fft.rfft(x[..., 0], length, axis=1)))
    inverse = node("DFT", [x, i64(length)], opset=17, onesided=1, inverse=1)
    inverse.check(np.fft.irfft(x[..., 0] + 1j * x[..., 1], length, axis=1)[..., None])


def test_stft_of_a_complex_signal() -> None:
    x, window = floats(2, 50, 2), floats(12)
    frames = np.lib.stride_tricks.sliding_window_view(x[..., 0] + 1j * x[..., 1], 12, axis=1)
    trial = node("STFT", [x, i64(5), window], onesided=0)
    trial.check(parts(np.fft.fft(frames[:, ::5] * window)))


def test_stft_as_pytorch_exports_it() -> None:
    node("STFT", [floats(2, 100), i64([16]), floats(40), i64([40])]).check(atol=1e-4)


def test_the_stft_of_a_long_signal_keeps_no_index_for_each_sample() -> None:
    x, window = floats(1, 48_003, 1), floats(400)
    frames = np.lib.stride_tricks.sliding_window_view(x[..., 0], 400, axis=1)[:, ::160]
    model, inputs = single("STFT", Fed(x), i64(160), window)
    (spectra,) = outputs(model, inputs).values()
    np.testing.assert_allclose(spectra, parts(np.fft.rfft(frames * window)), atol=1e-4)
    with converted(model) as path:
        assert path.stat().st_size < 30_000


def test_hamming_window_has_new_coefficients_at_opset_29() -> None:
    node("HammingWindow", [i64(9)], opset=29, periodic=0).check(f32(np.hamming(9)))
    node("HammingWindow", [i64(2)], opset=29, alpha=0.75, beta=0.5).check(f32([0.25, 1.25]))
    node("HammingWindow", [i64(2)], opset=28).check(f32([4 / 46, 1]))


def test_mel_weight_matrix_for_speech() -> None:
    node("MelWeightMatrix", [i64(80), i64(400), i64(16000), f32(20), f32(7600)]).check()


def test_determinant() -> None:
    x = floats(3, 7, 7)
    x[1, 0, 0] = 0
    x[2, :, 3] = 0
    node("Det", [x]).check(np.linalg.det(x))
    node("Det", [floats(2, 0, 0)]).check(f32([1, 1]))
