"""The forms in which `--samples` takes arrays."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from onnx import numpy_helper

from benchmark.conversion.measure import run_once
from development import driver
from development.driver import INVALID, report
from support import floats, parse, save

Fails = Callable[..., str]
ROWS = floats(6, 64)
AUTO = ["convert", "m.onnx", "-o", "m.pith", "--weights=auto", "--max-mb=0.004"]


def write_model(inputs: str = "float[1, 64] x", first: str = "t = Identity(x)") -> None:
    proto = parse(f"g ({inputs}) => (float[] y) {{ {first}  y = MatMul(t, w) }}")
    proto.graph.initializer.append(numpy_helper.from_array(floats(64, 64, seed=1), "w"))
    save(proto, Path("m.onnx"))


def write(name: str, array: Any, key: str = "x") -> None:
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".pb":
        path.write_bytes(numpy_helper.from_array(array).SerializeToString())
    elif path.suffix == ".npz":
        np.savez_compressed(path, **{key: array})
    else:
        np.save(path, array)


def cosine(*samples: str) -> float:
    """The worst cosine is a fingerprint of the samples that were run."""
    conversion = report(*AUTO, *(f"--samples={each}" for each in samples))
    return float(conversion["automatic_weights"]["cosine"])


def origins(samples: str) -> list[str]:
    conversion = report(*AUTO, f"--samples={samples}", "--verify", f"--inputs={samples}")
    return [run["origin"] for run in conversion["verification"]["runs"]]


@pytest.fixture
def expected() -> float:
    write_model()
    for i, row in enumerate(ROWS):
        write(f"known/test_data_set_{i}/x.npy", row[None])
    assert cosine("known") < cosine("known/test_data_set_0")
    return cosine("known")


@pytest.mark.parametrize(
    "pattern",
    ["{}.npy", "{}.npz", "{}.pb", "input_{}.npy", "input_{}.pb", "{}/x.npy", "a/{}/deep/b.npy"],
)
def test_a_folder_of_samples(pattern: str, expected: float) -> None:
    for i, row in enumerate(ROWS):
        write("s/" + pattern.format(i), row[None])
    for stray in ".DS_Store", "._0.npy", "._0.npz", "labels.txt":
        Path("s", stray).write_text("stray")
    Path("s/loop").symlink_to(".")
    assert cosine("s") == expected


def test_the_order_is_by_name(expected: float) -> None:
    names = ["s/B.npz", "s/a/x.npy", "s/b.pb", "s/c.npy"]
    for name in reversed(names):
        write(name, ROWS[0], key="any name")
    assert origins("s") == ["s/B.npz", "s/a", "s/b.pb", "s/c.npy"]


@pytest.mark.parametrize("name", ["all.npy", "all.npz", "all.pb"])
@pytest.mark.parametrize("stack", [ROWS, ROWS[:, None], np.asfortranarray(ROWS, np.float64)])
def test_a_stack(name: str, stack: Any, expected: float) -> None:
    write(name, stack)
    assert cosine(name) == expected


def test_a_fixed_batch() -> None:
    write_model("float[4, 64] x")
    write("s/few.npy", ROWS[:3])
    write("s/many.npy", ROWS)
    write("s/one.npy", ROWS[0])
    assert origins("s") == ["s/few.npy", "s/many.npy[0:4]", "s/many.npy[2:6]", "s/one.npy"]
    write("filled.npy", ROWS[[0, 1, 2, 0]])
    assert cosine("s/few.npy") == cosine("filled.npy")


def test_a_verification_keeps_an_open_batch_whole() -> None:
    write_model("float[batch, 1024, 64] x")
    write("all.npy", floats(8, 1024, 64))
    assert origins("all.npy") == ["all.npy"]


def test_several_inputs(fails: Fails) -> None:
    write_model("float[1, 64] x, int32[1] k", "f = Cast<to=1>(k)  t = Add(x, f)")
    np.savez("stack.npz", x=ROWS, k=np.arange(6))
    np.savez("shared.npz", x=ROWS, k=[3])
    for i, row in enumerate(ROWS):
        write(f"s/{i}/x.npy", row)
        write(f"s/{i}/k.npy", np.array([i]))
    write("s/labels.npy", np.arange(6))
    assert cosine("stack.npz") == cosine("s") != cosine("shared.npz")

    write("halves/a.npz", ROWS[0])
    write("halves/b.npz", [0], key="k")
    assert cosine("halves") == cosine("s/0")
    np.savez("uneven.npz", x=ROWS, k=np.arange(5))
    assert "stacks 5" in fails(INVALID, *AUTO, "--samples=uneven.npz")
    np.savez("huge.npz", x=ROWS, k=[1 << 40])
    assert "huge.npz[" in fails(INVALID, *AUTO, "--samples=huge.npz")
    Path("s/4/k.npy").unlink()
    assert "'s/4' has no NAME.npy or input_K.pb for 'k'" in fails(INVALID, *AUTO, "--samples=s")


def test_mistakes_name_the_file(fails: Fails) -> None:
    write_model()
    Path("s").mkdir()
    assert "'s' has no" in fails(INVALID, *AUTO, "--samples=s")
    write("s/a.npy", ROWS[0])
    write("s/b.npy", ROWS.T)
    assert "s/b.npy does not run" in fails(INVALID, *AUTO, "--samples=s")
    Path("s/b.npy").write_text("text")
    assert "cannot read 's/b.npy'" in fails(INVALID, *AUTO, "--samples=s")


@pytest.mark.parametrize("name", ["all.npy", "all.npz"])
def test_memory_does_not_grow_with_the_samples(name: str) -> None:
    write_model("float[batch, 1024, 64] x")
    peaks = []
    for count in 64, 256:
        write(name, np.ones((count, 1024, 64), np.float32))
        command = [driver.PITH, *AUTO, f"--samples={name}"]
        peaks.append(run_once(command, Path(), watch_memory=True).mib)
    # The larger stack has 48 MiB more.
    assert peaks[1] < peaks[0] + 12


def warnings_of(samples: str) -> str:
    result = driver.call(*AUTO, f"--samples={samples}")
    assert result.returncode == 0, result.stderr
    return result.stderr


def test_numbered_inputs_with_their_outputs(expected: float) -> None:
    for i, row in enumerate(ROWS):
        write(f"s/input_{i}.npy", row[None])
        write(f"s/output_{i}.npy", row[None] @ floats(64, 64, seed=1))
    assert cosine("s") == expected
    driver.convert(Path("m.onnx"), Path("m.pith"))
    verify = ["verify", "m.onnx", "m.pith", "--inputs=s"]
    assert len(report(*verify)["runs"]) == len(ROWS)
    write("s/output_4.npy", ROWS[:1])
    assert "s/input_4.npy" in driver.call(*verify).stderr


def test_numbered_arrays_beside_one_that_is_named_for_the_input() -> None:
    write_model()
    names = ["s/x.npy", "s/x_0.npy", "s/x_1.npy"]
    for name, row in zip(names, ROWS, strict=False):
        write(name, row)
    assert origins("s") == names


@pytest.mark.parametrize("other", ["more/0.npy", "b.npy", "b.npz", "b.pb", "input_0.npy"])
def test_one_sample_tells_what_it_leaves_out(other: str) -> None:
    write_model()
    for name in "x.npy", "y.npy", "output_0.pb":
        write(f"s/{name}", ROWS[0])
    assert "left out" not in warnings_of("s")
    write(f"s/{other}", ROWS[1])
    assert f"left out 's/{Path(other).parts[0]}': 's' is one sample" in warnings_of("s")


@pytest.mark.parametrize(
    ("name", "labels"),
    [("labels.npy", ROWS[0]), ("classes.npy", ["cat"]), ("truth.npy", np.arange(6))],
)
def test_labels_are_no_samples(name: str, labels: Any, expected: float) -> None:
    write("s/images.npy", ROWS)
    write(f"s/{name}", labels)
    assert cosine("s") == expected
    assert f"'s/{name}'" in warnings_of("s")


def test_an_archive_with_other_names(fails: Fails) -> None:
    write_model()
    np.savez("d.npz", a=ROWS, b=ROWS)
    message = fails(INVALID, *AUTO, "--samples=d.npz")
    assert "'d.npz' has no array named 'x'. No input matches 'a.npy'" in message
