"""Pictures as samples. Pillow makes them, and says what they show."""

import struct
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from PIL import Image, ImageOps

from development.driver import INVALID, UNSUPPORTED, USAGE, call, convert, report
from support import save

Fails = Callable[..., str]
AUTO = ["convert", "m.onnx", "-o", "m.pith", "--weights=auto", "--max-mb=1"]
ORIENTATION = 0x112


def scene(width: int = 48, height: int = 32) -> Image.Image:
    """It has no symmetry, and stripes that alias."""
    y, x = np.mgrid[:height, :width]
    levels = [x * 255 // width, y * 255 // height, x % 2 * 128 + (x < y) * 100]
    return Image.fromarray(np.stack(levels, -1).astype(np.uint8))


def assert_reads_as(
    file: str, expected: Any, *flags: str, sizes: str = "1, 3, 32, 48", most_gap: int = 0
) -> None:
    """`verify` judges the pixels that it reads from a picture by a recorded output."""
    save(f"g (float[{sizes}] x, float u) => (float[] y) {{ y = Add(x, u) }}", Path("m.onnx"))
    convert(Path("m.onnx"), Path("m.pith"), *(flags or ["--image=x=rgb"]))
    Path("set").mkdir(exist_ok=True)
    Path(file).rename(f"set/x{Path(file).suffix}")
    pixels = np.atleast_3d(np.asarray(expected, np.float32)).transpose(2, 0, 1)
    # The error is relative to the largest value, which this makes about 1000 levels.
    np.save("set/u.npy", np.float32(1000))
    np.save("set/y.npy", pixels[None] + 1000)
    tolerance = f"--tolerance={(most_gap + 0.5) / 1255}"
    assert report("verify", "m.onnx", "m.pith", "--inputs=set", tolerance)["runs"]


@pytest.mark.parametrize(
    ("file", "mode", "options"),
    [
        *(("a.png", mode, {}) for mode in ("RGB", "RGBA", "L", "LA", "P", "1")),
        ("a.PNG", "P", {"transparency": 3}),
        ("a.jpg", "RGB", {}),
        ("a.JPEG", "RGB", {"progressive": True}),
        ("a.jpg", "L", {}),
        ("a.jpg", "CMYK", {}),
        ("a.jpg", "RGB", {"format": "PNG"}),
    ],
)
def test_kinds(file: str, mode: str, options: dict[str, Any]) -> None:
    picture = scene().convert(mode)
    if mode == "CMYK":
        picture = Image.merge(mode, [*picture.split()[:3], scene().getchannel(0)])
    picture.save(file, **options)
    assert_reads_as(file, Image.open(file).convert("RGB"), most_gap=int(mode == "CMYK"))


def test_16_bits() -> None:
    grey = np.asarray(scene().getchannel(0))
    Image.fromarray(grey.astype(np.uint16) * 257).save("a.png")
    assert_reads_as("a.png", np.dstack([grey] * 3))


def chunk(kind: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def write_interlaced(width: int, height: int, data: bytes) -> None:
    """Pillow cannot write such a PNG file."""
    header = chunk(b"IHDR", struct.pack(">II5B", width, height, 8, 2, 0, 0, 1))
    rest = chunk(b"IDAT", zlib.compress(data)) + chunk(b"IEND", b"")
    Path("a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + rest)


def test_interlaced_rows() -> None:
    passes = zip(
        (0, 0, 4, 0, 2, 0, 1),
        (8, 8, 8, 4, 4, 2, 2),
        (0, 4, 0, 2, 0, 1, 0),
        (8, 8, 4, 4, 2, 2, 1),
        strict=True,
    )
    parts = (np.asarray(scene())[top::down, left::across] for top, down, left, across in passes)
    write_interlaced(48, 32, b"".join(b"\0" + row.tobytes() for part in parts for row in part))
    assert_reads_as("a.png", scene())


@pytest.mark.parametrize("file", ["a.jpg", "a.png"])
@pytest.mark.parametrize("orientation", range(2, 9))
def test_exif_sets_it_upright(file: str, orientation: int) -> None:
    exif = Image.Exif()
    exif.endian = "<>"[orientation % 2]
    exif[ORIENTATION] = orientation
    (scene(32, 48) if orientation > 4 else scene()).save(file, exif=exif)
    assert_reads_as(file, ImageOps.exif_transpose(Image.open(file)))


@pytest.mark.parametrize(
    ("pixels", "mode"), [("bgra", "RGB"), ("rgb:bgr", "BGR"), ("y", "L"), ("argb:rgba", "RGBA")]
)
def test_orders_of_bytes(pixels: str, mode: str) -> None:
    picture = scene()
    picture.putalpha(scene().getchannel(1))
    picture.save("a.png")
    expected = np.asarray(picture)[..., 2::-1] if mode == "BGR" else picture.convert(mode)
    sizes = f"1, {len(mode)}, 32, 48"
    assert_reads_as("a.png", expected, f"--image=x={pixels}", sizes=sizes, most_gap=mode == "L")


@pytest.mark.parametrize(
    ("own", "shape", "size"),
    [
        ((240, 160), "32,48", (48, 32)),
        ((240, 100), "20,20", (20, 20)),
        ((12, 8), "32,48", (48, 32)),
        ((240, 160), "32,-1", (48, 32)),
        ((240, 160), "-1,-1", (240, 160)),
        ((240, 160), "8..64,8..60", (60, 40)),
        ((2048, 64), "-1,-1", (1024, 32)),
    ],
)
def test_sizes(own: tuple[int, int], shape: str, size: tuple[int, int]) -> None:
    scene(*own).save("a.png")
    left = (own[0] - own[1] * size[0] // size[1]) // 2
    middle = scene(*own).crop((left, 0, own[0] - left, own[1]))
    expected = middle.resize(size, Image.Resampling.BILINEAR)
    flags = ["--image=x=rgb", f"--shape=x=1,3,{shape}"]
    assert_reads_as("a.png", expected, *flags, sizes="n, 3, h, w", most_gap=1)


def test_open_sides_are_rounded_as_the_model_needs() -> None:
    save("""g (float[n, 3, h, w] x) => (float[] y) <float[4] twice = {1, 1, 4, 4}> {
      small = MaxPool<kernel_shape=[4, 4], strides=[4, 4]>(x)
      large = Resize(small, , twice)  y = Add(x, large) }""", Path("m.onnx"))  # fmt: skip
    scene(45, 31).save("a.png")
    assert report(*AUTO, "--image=x=rgb", "--samples=a.png", "--verify", "--inputs=a.png")


@pytest.fixture
def classifier() -> None:
    save("g (float[2, 3, 8, 8] x) => (float[] y) { y = Sin(x) }", Path("m.onnx"))


@pytest.mark.usefixtures("classifier")
def test_folders_of_classes(fails: Fails) -> None:
    names = ["s/cat/1.JPG", "s/cat/x.png", "s/dog/young/1.jpeg"]
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        scene().save(name)
    for stray in ".DS_Store", "cat/._1.JPG", "labels.txt", "dog/2.webp":
        Path("s", stray).write_text("stray")
    words = [*AUTO, "--samples=s", "--image=x=rgb", "--depfile=m.d"]
    runs = report(*words, "--verify", "--inputs=s")["verification"]["runs"]
    assert [run["origin"] for run in runs] == names
    assert all(name in Path("m.d").read_text() for name in [*names, "s/dog/young/."])
    assert call(*words).stderr.count("'s/dog/2.webp' are neither JPEG nor PNG") == 1
    assert "need --image x=rgb" in fails(USAGE, *AUTO, "--samples=s")


@pytest.mark.usefixtures("classifier")
@pytest.mark.parametrize("file", ["a.jpg", "a.png"])
def test_bad_files(file: str, fails: Fails) -> None:
    scene(200, 200).save(file)
    whole = Path(file).read_bytes()
    for part in whole[:0], whole[:9], whole[:40], whole[: len(whole) * 3 // 4], b"GIF89a":
        Path(file).write_bytes(part)
        assert f"cannot read '{file}'" in fails(INVALID, *AUTO, "--image=x=rgb", "--samples", file)


@pytest.mark.usefixtures("classifier")
def test_too_many_pixels(fails: Fails) -> None:
    write_interlaced(60000, 60000, b"")
    assert "60000 by 60000" in fails(UNSUPPORTED, *AUTO, "--image=x=rgb", "--samples=a.png")


def test_a_picture_is_not_enough_for_two_inputs(fails: Fails) -> None:
    save("g (float[1, 3, 8, 8] x, float u) => (float[] y) { y = Add(x, u) }", Path("m.onnx"))
    scene().save("a.png")
    words = [*AUTO, "--image=x=rgb", "--samples=a.png"]
    assert "Give the other inputs with --set" in fails(INVALID, *words)
    assert report(*words, "--set=u=1")


@pytest.mark.parametrize("kind", ["WEBP", "GIF", "BMP", "TIFF"])
def test_labels_and_misnamed_formats_are_left_out(kind: str) -> None:
    save("g (float[1, 3, 32, 48] x) => (float[] y) { y = Relu(x) }", Path("m.onnx"))
    Path("s").mkdir()
    scene().save("s/a.jpg", kind)
    scene().save("s/b.png")
    np.save("s/truth.npy", np.arange(2))
    result = call(*AUTO, "--samples=s", "--image=x=rgb")
    assert result.returncode == 0
    assert "'s/a.jpg' are neither JPEG nor PNG" in result.stderr
    assert "left out 's/truth.npy'" in result.stderr
