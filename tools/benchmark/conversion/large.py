"""A model of 5 GB with external data: converted under a cap on private memory, and then run."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnx.parser

from benchmark.conversion.measure import run_once
from development import driver
from development.data_sets import Array

WIDTH, WORDS, LAYERS = 8192, 40_000, 14
CAP = 256_000_000


class Weights:
    """Appends tensors to the data file, each far larger than the cap."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / "model.onnx.data"
        # This byte leaves no tensor aligned.
        self.path.write_bytes(b"\0")
        self.tensors: list[onnx.TensorProto] = []
        self.random = np.random.default_rng(0)

    def add(self, name: str, *shape: int) -> Array:
        values = self.random.random(shape, np.float32)
        values -= 0.5
        values *= (4 / WIDTH) ** 0.5
        tensor = onnx.TensorProto(name=name, dims=shape, data_type=onnx.TensorProto.FLOAT)
        tensor.data_location = onnx.TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value=self.path.name)
        tensor.external_data.add(key="offset", value=str(self.path.stat().st_size))
        self.tensors.append(tensor)
        with self.path.open("ab") as file:
            values.tofile(file)
        return values


def write_model(folder: Path, words: Array) -> Array:
    """Its weights must be transposed, scaled and packed. Returns NumPy's answer."""
    weights = Weights(folder)
    nodes = ["v0 = Gather(table, words)"]
    x = weights.add("table", WORDS, WIDTH)[words]
    for i in range(LAYERS):
        nodes.append(f"p{i} = MatMul(v{i}, w{i})  s{i} = Mul(p{i}, two)  v{i + 1} = Tanh(s{i})")
        x = np.tanh(2 * (x @ weights.add(f"w{i}", WIDTH, WIDTH)))
    model = onnx.parser.parse_model(
        f"""<ir_version: 10, opset_import: ["": 21]>
        g (int64[n] words) => (float[n, {WIDTH}] y) <float two = {{2}}> {{
          {" ".join(nodes)}  y = Identity(v{LAYERS})
        }}"""
    )
    model.graph.initializer.extend(weights.tensors)
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return np.asarray(x)


def convert_large_model() -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        words = np.array([0, 12_345, WORDS - 1])
        np.save(folder / "words.npy", words)
        expected = write_model(folder, words)
        size = (folder / "model.onnx.data").stat().st_size

        copy = run_once(["cp", "--reflink=never", "model.onnx.data", "copy"], folder, False)
        (folder / "copy").unlink()
        command = [str(driver.PITH), "convert", "model.onnx", "-o", "out.pith"]
        cost = run_once(["prlimit", f"--data={CAP}", *command], folder, watch_memory=True)
        answer = np.asarray(driver.run(folder / "out.pith", folder)["y"])
    error = np.abs(answer - expected).max() / np.abs(expected).max()
    print(
        f"{size / 1e9:.2f} GB converted in {cost.seconds:.1f} s ({cost.cpu_seconds:.1f} of CPU) "
        f"and {cost.mib:.0f} MiB; cp took {copy.seconds:.1f} s ({copy.cpu_seconds:.1f}).\n"
        f"The answer is within {error:.1e} of NumPy's."
    )
    return bool(error < 1e-3)
