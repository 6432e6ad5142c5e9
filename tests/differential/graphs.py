"""Builds a random ONNX graph that is valid by construction: every value knows its shape."""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from development.data_sets import Array

FLOAT, INT, BOOL = TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL
SPECIAL = [math.nan, math.inf, -math.inf, -0.0, 0.0]
Shape = tuple[int, ...]


@dataclass(frozen=True)
class Value:
    name: str
    shape: Shape
    type: int = FLOAT
    # No rounding went into it, so that a comparison or a cast gives one answer everywhere.
    exact: bool = False
    # Of its finite elements' magnitude, which also bounds the rounding errors in them.
    bound: float = 2

    @property
    def rank(self) -> int:
        return len(self.shape)

    def declared(self) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(self.name, self.type, None)


@dataclass
class Case:
    """What all the scopes of one graph share."""

    seed: int
    special: bool
    inputs: list[onnx.ValueInfoProto] = field(default_factory=list)
    feeds: dict[str, Array] = field(default_factory=dict)
    numbers: Iterator[int] = field(default_factory=itertools.count)

    def __post_init__(self) -> None:
        self.random = random.Random(self.seed)
        self.names_carelessly = self.random.random() < 0.5

    def name(self) -> str:
        return f"g{self.seed}_{next(self.numbers)}"

    def declared(self, size: int) -> int | str | None:
        """How an input states a size. A careless graph gives unequal sizes one name."""
        if self.names_carelessly:
            return self.random.choice([size, *[f"g{self.seed}_n"] * 3])
        return self.random.choice([size, size, f"g{self.seed}_n{size}", None])


class Scope:
    """One graph or subgraph, and the values that its nodes may read."""

    def __init__(self, case: Case, visible: Sequence[Value] = (), depth: int = 0) -> None:
        self.case = case
        self.random = case.random
        self.values = list(visible)
        self.depth = depth
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: list[TensorProto] = []

    def nested(self, *arguments: Value) -> Scope:
        return Scope(self.case, [*self.values, *arguments], self.depth + 1)

    def graph(self, inputs: list[onnx.ValueInfoProto], outputs: list[Value]) -> onnx.GraphProto:
        results = [self.like("Identity", output).declared() for output in outputs]
        return helper.make_graph(self.nodes, self.case.name(), inputs, results, self.initializers)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def choice(self, *options: Any) -> Any:
        return self.random.choice(options)

    def shape(self, rank: int | None = None) -> Shape:
        rank = self.choice(0, 1, 2, 2, 3, 3, 4, 4) if rank is None else rank
        return tuple(0 if self.chance(0.02) else self.choice(1, 2, 2, 3, 4) for _ in range(rank))

    def elements(self, shape: Shape, type: int, special: bool) -> Array:
        def element() -> float:
            if type != FLOAT:
                return self.random.randint(0, 1) if type == BOOL else self.random.randint(-2, 2)
            if special and self.chance(0.1):
                return self.random.choice(SPECIAL)
            return self.random.randint(-8, 8) / 4

        numbers = [element() for _ in range(math.prod(shape))]
        return np.array(numbers, helper.tensor_dtype_to_np_dtype(type)).reshape(shape)

    def input(self, shape: Shape, type: int = FLOAT) -> Value:
        return self.fed(self.elements(shape, type, self.case.special), type)

    def fed(self, elements: Array, type: int = FLOAT) -> Value:
        value = Value(self.case.name(), elements.shape, type, exact=True)
        sizes = [self.case.declared(size) for size in value.shape]
        self.case.inputs.append(helper.make_tensor_value_info(value.name, type, sizes))
        self.case.feeds[value.name] = elements
        return value

    @contextmanager
    def never_running(self, never: bool) -> Iterator[None]:
        """Gives any sizes to the inputs that only such a subgraph reads, as to an unread cache."""
        first = len(self.case.inputs)
        yield
        for port in self.case.inputs[first:] if never else []:
            declared = port.type.tensor_type
            shape = tuple(
                axis.dim_value if axis.HasField("dim_value") else self.choice(0, 0, 1, 5)
                for axis in declared.shape.dim
            )
            self.case.feeds[port.name] = self.elements(shape, declared.elem_type, special=False)

    def constant(self, numbers: Any, type: int = FLOAT) -> Value:
        array = np.array(numbers, helper.tensor_dtype_to_np_dtype(type))
        self.initializers.append(numpy_helper.from_array(array, self.case.name()))
        bound = float(np.abs(array[np.isfinite(array)]).max(initial=0))
        exact = type != FLOAT or bool(np.all(array * 4 == np.round(array * 4)))
        return Value(self.initializers[-1].name, array.shape, type, exact, bound)

    def integers(self, numbers: Any) -> Value:
        return self.constant(numbers, INT)

    def weights(self, shape: Shape, type: int = FLOAT) -> Value:
        if self.chance(0.3):
            return self.constant(np.full(shape, self.choice(0, 1, 1, -1, -0.0, 2)), type)
        return self.constant(self.elements(shape, type, special=False), type)

    def pick(self, wanted: Callable[[Value], bool] = lambda _: True, type: int = FLOAT) -> Value:
        """Mostly a late value, so that chains form, and now and then an early one, to be shared."""
        fitting = [v for v in self.values if v.type == type and v.bound < 100 and wanted(v)]
        while not fitting:
            if wanted(candidate := Value("", self.shape(), type, exact=True)):
                fitting.append(self.input(candidate.shape, type))
        return fitting[-1] if self.chance(0.6) else self.random.choice(fitting)

    def shaped(self, shape: Shape, type: int = FLOAT) -> Value:
        """A value of this shape: one that is there, a constant or an input."""
        if self.chance(0.5) and any(v.shape == shape and v.type == type for v in self.values):
            return self.random.choice(
                [v for v in self.values if (v.shape, v.type) == (shape, type)]
            )
        return self.weights(shape, type) if self.chance(0.6) else self.input(shape, type)

    def partner(self, x: Value, type: int | None = None, grows: float = 0.1) -> Value:
        """A value that broadcasts with x."""
        shape = tuple(size if self.chance(0.6) else 1 for size in x.shape)
        shape = shape[self.random.randint(0, x.rank) if self.chance(0.5) else 0 :]
        if self.chance(grows) and x.rank < 5:
            shape = self.choice((), (1,), (2,)) + tuple(2 if s == 1 else s for s in x.shape)
        return self.shaped(shape, type or x.type)

    def add(
        self,
        op: str,
        inputs: Sequence[Value | None],
        shape: Sequence[int],
        *,
        type: int | None = None,
        exact: bool = False,
        bound: float | None = None,
        **attributes: Any,
    ) -> Value:
        """`exact` says that the operator does not round. The rest is the first input's."""
        given = [value for value in inputs if value is not None]
        result = Value(
            self.case.name(),
            tuple(int(size) for size in shape),
            type or given[0].type,
            exact and all(value.exact for value in given),
            given[0].bound if bound is None else bound,
        )
        names = [value.name if value else "" for value in inputs]
        self.nodes.append(helper.make_node(op, names, [result.name], **attributes))
        self.values.append(result)
        return result

    def like(self, op: str, x: Value, *others: Value | None, **options: Any) -> Value:
        """An operator whose result has the shape of x."""
        return self.add(op, [x, *others], x.shape, **{"exact": op == "Identity", **options})

    def binary(self, op: str, a: Value | float, b: Value | float) -> Value:
        a, b = (v if isinstance(v, Value) else self.constant(v) for v in (a, b))
        if op in ("Add", "Mul") and self.chance(0.5):
            a, b = b, a
        bound = {"Mul": a.bound * b.bound, "Div": a.bound * 4}.get(op, a.bound + b.bound)
        shape = np.broadcast_shapes(a.shape, b.shape)
        exact = a.type != FLOAT or op not in ("Mul", "Div", "Pow")
        return self.add(op, [a, b], shape, exact=exact, bound=bound)

    def transpose(self, x: Value, permutation: Sequence[int]) -> Value:
        shape = [x.shape[axis] for axis in permutation]
        return self.add("Transpose", [x], shape, exact=True, perm=permutation)

    def reshape(self, x: Value, shape: Sequence[int]) -> Value:
        return self.add("Reshape", [x, self.integers(shape)], shape, exact=True, allowzero=1)

    def reduce(self, op: str, x: Value, axes: Sequence[int], keep: bool = True) -> Value:
        shape = np.zeros(x.shape).sum(tuple(axes), keepdims=keep).shape
        bound = x.bound * (math.prod(x.shape[axis] for axis in axes) if op == "ReduceSum" else 1)
        return self.add(op, [x, self.integers(axes)], shape, bound=bound, keepdims=int(keep))

    def slice(self, x: Value, axis: int, start: int, end: int, step: int = 1) -> Value:
        shape = list(x.shape)
        shape[axis] = len(range(x.shape[axis])[start:end:step])
        bounds = [self.integers([number]) for number in (start, end, axis, step)]
        return self.add("Slice", [x, *bounds], shape, exact=True)

    def concat(self, parts: Sequence[Value], axis: int) -> Value:
        shape = list(parts[0].shape)
        shape[axis] = sum(part.shape[axis] for part in parts)
        bound = max(part.bound for part in parts)
        return self.add("Concat", parts, shape, exact=True, bound=bound, axis=axis)

    def matmul(self, a: Value, b: Value) -> Value:
        shape = (np.zeros(a.shape) @ np.zeros(b.shape)).shape
        return self.add("MatMul", [a, b], shape, bound=a.bound * b.bound * a.shape[-1])

    def where(self, condition: Value, a: Value, b: Value) -> Value:
        shape = np.broadcast_shapes(condition.shape, a.shape, b.shape)
        bound = max(a.bound, b.bound)
        return self.add("Where", [condition, a, b], shape, type=a.type, exact=True, bound=bound)
