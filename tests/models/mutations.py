"""Plants faults in a model, of the kinds that a converter might make."""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from development import driver
from development.data_sets import Array, Values
from development.reference import Reference

Feed = dict[str, Array]
ORDERED = {"Sub", "Div", "Pow", "MatMul", "Concat", "Where", "Less", "Greater"}
BOOKKEEPING = {"Constant", "Identity", "Shape", "Cast", "Reshape", "Squeeze", "Unsqueeze", "Gather"}


def graphs_in(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs_in(attribute.g)


def change_weights(tensor: onnx.TensorProto, chance: random.Random) -> str:
    values = numpy_helper.to_array(tensor)
    flat = values.ravel()
    changes = {
        "scaled": flat * 1.1,
        "negated": -flat,
        "reversed": flat[::-1],
        "shifted by one": np.roll(flat, 1),
        "cut short": np.where(np.arange(flat.size) < flat.size * 15 // 16, flat, 0),
    }
    how = chance.choice(list(changes))
    changed = changes[how].astype(values.dtype).reshape(values.shape)
    tensor.CopyFrom(numpy_helper.from_array(changed, tensor.name))
    return f"weights {how}"


def settings_of(node: onnx.NodeProto) -> list[onnx.AttributeProto]:
    numbers = onnx.AttributeProto.FLOAT, onnx.AttributeProto.INT, onnx.AttributeProto.INTS
    return [each for each in node.attribute if each.type in numbers]


def change_attribute(node: onnx.NodeProto, chance: random.Random) -> str:
    attribute = chance.choice(settings_of(node))
    if attribute.type == attribute.FLOAT:
        attribute.f *= chance.choice([0.5, 1.25, 1000])
    elif attribute.type == attribute.INT:
        attribute.i = int(attribute.i == 0) if attribute.i in (0, 1) else attribute.i - 1
    elif attribute.ints:
        # A window then starts elsewhere, and its result keeps its size.
        attribute.ints[0] += 1
        attribute.ints[len(attribute.ints) // 2] -= 1
    return f"another {attribute.name}"


def swap_operands(node: onnx.NodeProto, _: random.Random) -> str:
    node.input[-2], node.input[-1] = node.input[-1], node.input[-2]
    return "operands swapped"


def drop(node: onnx.NodeProto, chance: random.Random) -> str:
    kept = chance.choice(node.input) if node.op_type in ("Add", "Mul") else node.input[0]
    node.CopyFrom(onnx.helper.make_node("Identity", [kept], node.output, node.name))
    return "dropped"


def sites_of(model: onnx.ModelProto) -> list[tuple[Callable[..., str], list]]:
    graphs = list(graphs_in(model.graph))
    nodes = [node for graph in graphs for node in graph.node]
    working = [node for node in nodes if node.op_type not in BOOKKEEPING and node.input]
    tensors = [tensor for graph in graphs for tensor in graph.initializer]
    tensors += [node.attribute[0].t for node in nodes if node.op_type == "Constant"]
    sites = [
        (change_weights, [each for each in tensors if each.data_type == each.FLOAT]),
        (change_attribute, [node for node in working if settings_of(node)]),
        (swap_operands, [n for n in working if n.op_type in ORDERED and len(n.input) > 1]),
        (drop, [node for node in working if len(node.output) == 1]),
    ]
    return [(plant, places) for plant, places in sites if places]


@contextmanager
def planted(plant: Callable[..., str], place, chance: random.Random) -> Iterator[str]:
    sound = type(place)()
    sound.CopyFrom(place)
    name = place.name or getattr(place, "output", "a constant")
    yield f"{getattr(place, 'op_type', 'tensor')} {name}: {plant(place, chance)}"
    place.CopyFrom(sound)


def changes_by_a_percent(actual: Values, expected: Values) -> bool:
    return any(
        actual[name].shape != right.shape
        or not np.all(abs(actual[name] - right) <= 0.01 * np.max(abs(right), initial=0))
        for name, right in expected.items()
    )


def faulty_files(source: Path, feeds: Sequence[Feed], seed: int, folder: Path) -> Iterator[str]:
    """Writes faulty.pith anew for each fault that shows on the feeds, and says what that is."""
    chance = random.Random(seed)
    model = onnx.load(source)
    sound = Reference(source)
    recorded = [sound.run(feed) for feed in feeds]
    sites = sites_of(model)
    while True:
        plant, places = chance.choice(sites)
        # Most changes of some kinds give no model, so each kind gets a few tries.
        for place in chance.choices(places, k=4):
            with planted(plant, place, chance) as fault:
                onnx.save(model, folder / "faulty.onnx")
            try:
                driver.convert(folder / "faulty.onnx", folder / "faulty.pith")
                faulty = Reference(folder / "faulty.onnx")
                answers = [faulty.run(feed) for feed in feeds]
            except Exception:  # ONNX Runtime's errors have no class in common.
                continue
            if any(map(changes_by_a_percent, answers, recorded)):
                yield fault
                break
