"""DequantizePacked, whose results are exact."""

import zlib

import numpy as np
import pytest

from development.driver import INVALID
from single_node import model_of
from support import outputs, refusal

# A block's elements and bytes, and the CRC-32 of what onnx 1.24's reference makes of four blocks.
FORMATS = {
    "q4_0": (32, 18, 0xCECC15C1),
    "q4_1": (32, 20, 0x0B60D0A7),
    "q5_0": (32, 22, 0xA17C30E0),
    "q5_1": (32, 24, 0x51245C9E),
    "q8_0": (32, 34, 0xCE99D47F),
    "q8_1": (32, 36, 0x83DEB7C6),
    "q2_k": (256, 84, 0x949779F1),
    "q3_k": (256, 110, 0xEA52F2F1),
    "q4_k": (256, 144, 0x5DBCF58C),
    "q5_k": (256, 176, 0x6B4BA093),
    "q6_k": (256, 210, 0x44FF1F86),
    "q8_k": (256, 292, 0xCDD21845),
    "iq4_nl": (32, 18, 0x805E2008),
    "iq4_xs": (256, 136, 0x4690DC95),
    "tq1_0": (256, 54, 0x889773F6),
    "tq2_0": (256, 66, 0x84722EC7),
    "mxfp4": (32, 17, 0x45FDCACC),
    "nvfp4": (64, 36, 0x2C7D220B),
    "q1_0": (128, 18, 0x86C9A4E7),
    "q2_0": (64, 18, 0xDFE35976),
}


@pytest.mark.parametrize("name", FORMATS)
def test_format(name: str) -> None:
    elements, size, checksum = FORMATS[name]
    places = np.arange(4 * size)
    x = (places**2 * 7 // 5 + places * 31).astype(np.uint8)
    node = model_of("DequantizePacked", 29, [x], format=f"gguf:{name}", shape=[2, 2 * elements])
    y = np.asarray(outputs(*node)["y0"])
    assert y.shape == (2, 2 * elements)
    assert zlib.crc32((np.nan_to_num(y) + 0).tobytes()) == checksum


def test_formats_with_codebooks_are_refused_by_name() -> None:
    x = np.zeros(66, np.uint8)
    model, _ = model_of("DequantizePacked", 29, [x], format="gguf:iq2_xxs", shape=[256])
    assert "gguf:iq2_xxs" in refusal(model)


def test_the_bytes_must_fill_the_shape() -> None:
    x = np.zeros(18, np.uint8)
    refusal(model_of("DequantizePacked", 29, [x], format="gguf:q4_0", shape=[64])[0], INVALID)
