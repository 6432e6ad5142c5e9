"""The steps that random graphs are made of. Each adds a few nodes to a scope."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
from onnx import TensorProto

from differential.graphs import BOOL, FLOAT, INT, Scope, Value


def full(value: Value) -> bool:
    return value.rank > 0 and 0 not in value.shape


def ranked(value: Value) -> bool:
    return value.rank > 0


def unary(s: Scope) -> None:
    x = s.pick()
    op = s.choice("Neg", "Abs", "Relu", "Identity", "Tanh", "Sigmoid", "Erf", "HardSwish", "Clip")
    if op == "Clip":
        s.like(op, x, s.constant(s.choice(-1, 0, 1)), s.constant(s.choice(0.5, 1, 6)), exact=True)
    else:
        s.like(op, x, exact=op in ("Neg", "Abs", "Relu", "Identity"), bound=max(x.bound, 1))


def arithmetic(s: Scope) -> None:
    x = s.pick(type=s.choice(FLOAT, FLOAT, FLOAT, INT))
    op = s.choice("Add", "Add", "Sub", "Mul", "Mul", "Min", "Max", "Div")
    s.binary(op, x, s.constant(s.choice(1, -1, 2, 3), x.type) if op == "Div" else s.partner(x))


def condition(s: Scope, x: Value) -> Value:
    y = s.partner(x)
    if not (x.exact and y.exact):
        return s.partner(x, BOOL)
    op = s.choice("Less", "Equal", "GreaterOrEqual")
    test = s.add(op, [x, y], np.broadcast_shapes(x.shape, y.shape), type=BOOL, exact=True)
    if s.chance(0.3):
        test = s.binary(s.choice("And", "Or", "Xor"), test, s.partner(test, grows=0))
    return s.like("Not", test, exact=True) if s.chance(0.3) else test


def select(s: Scope) -> None:
    x = s.pick()
    test = condition(s, x)
    s.where(test, x, s.shaped(s.choice((), x.shape)))


def cast(s: Scope) -> None:
    x = s.pick(lambda v: v.exact, s.choice(FLOAT, INT, BOOL))
    # What NaN and Inf become as integers is left open.
    middles = [TensorProto.DOUBLE, TensorProto.FLOAT16, BOOL]
    middle = s.choice(*middles, *([] if s.case.special else [TensorProto.INT32, INT]))
    between = s.like("Cast", x, type=middle, exact=True, to=middle)
    s.like("Cast", between, type=FLOAT, exact=True, bound=max(x.bound, 1), to=FLOAT)


def transpose(s: Scope) -> None:
    x = s.pick(ranked)
    s.transpose(x, s.random.sample(range(x.rank), x.rank))


def view(s: Scope) -> None:
    x = s.pick(lambda v: v.rank < 5)
    axis = s.random.randint(0, x.rank)
    before, after = x.shape[:axis], x.shape[axis:]
    kind = s.choice("unsqueeze", "squeeze", "flatten", "merge", "split")
    if kind == "squeeze" and after[:1] == (1,):
        s.add("Squeeze", [x, s.integers([axis])], before + after[1:], exact=True)
    elif kind == "flatten":
        s.add("Flatten", [x], (math.prod(before), math.prod(after)), exact=True, axis=axis)
    elif kind == "merge" and full(x):
        target = s.integers([0] * axis + [-1])
        s.add("Reshape", [x, target], (*before, math.prod(after)), exact=True)
    elif kind == "split" and after[:1] == (4,):
        s.reshape(x, (*before, 2, 2, *after[1:]))
    else:
        s.add("Unsqueeze", [x, s.integers([axis])], (*before, 1, *after), exact=True)


def size(s: Scope, x: Value, axis: int) -> Value:
    shape = s.add("Shape", [x], [x.rank], type=INT, bound=max(x.shape))
    return s.add("Gather", [shape, s.integers([axis])], [1])


def computed_shape(s: Scope) -> None:
    x = s.pick(lambda v: 2 <= v.rank < 5)
    order = s.random.sample(range(x.rank), x.rank)
    sizes, shape = [size(s, x, axis) for axis in order], [x.shape[axis] for axis in order]
    if s.chance(0.5):
        sizes[:2], shape[:2] = [s.binary("Mul", *sizes[:2])], [shape[0] * shape[1]]
    target = s.concat(sizes, 0)
    if s.chance(0.6):
        s.add(
            "Reshape", [x, target], shape, exact=True, allowzero=1 if 0 in shape else s.choice(0, 1)
        )
    else:
        s.add("Expand", [s.shaped(s.choice((), (shape[-1],))), target], shape, exact=True)


def movement(s: Scope) -> None:
    x = s.pick(lambda v: full(v) and math.prod(v.shape) < 200)
    axis = s.random.randrange(x.rank)
    count, shape = x.shape[axis], list(x.shape)
    kind = s.choice("slice", "slice", "concat", "pad", "pad", "gather", "tile", "expand")
    if kind == "slice":
        step = s.choice(1, 1, 2, -1)
        ends = s.choice(0, 0, 1, -1), s.choice(-1, 2, count, 2**63 - 1)
        s.slice(x, axis, *(ends if step > 0 else (-1, s.choice(0, -(2**63)))), step)
    elif kind == "concat":
        shape[axis] = s.choice(0, 1, count)
        s.concat(s.random.sample([x, s.shaped(tuple(shape))], 2), axis - s.choice(0, x.rank))
    elif kind == "pad":
        pads = [0] * (2 * x.rank)
        pads[axis], pads[axis + x.rank] = s.choice(0, 1), s.choice(0, 1, 2)
        shape[axis] += sum(pads)
        value, mode = s.constant(s.choice(0, 0, 1)), s.choice("constant", "constant", "edge")
        s.add("Pad", [x, s.integers(pads), value], shape, exact=True, bound=x.bound + 1, mode=mode)
    elif kind == "gather":
        indices = np.array(s.choice(0, -1, [0], [count - 1, 0], list(range(count))))
        shape[axis : axis + 1] = indices.shape
        s.add("Gather", [x, s.integers(indices)], shape, exact=True, axis=axis)
    elif kind == "tile":
        repeats = [s.choice(1, 1, 2) for _ in shape]
        s.add("Tile", [x, s.integers(repeats)], np.multiply(shape, repeats), exact=True)
    else:
        target = [s.choice(1, 3 if own == 1 else own) for own in shape]
        s.add("Expand", [x, s.integers(target)], np.maximum(shape, target), exact=True)


def reduction(s: Scope) -> None:
    x = s.pick(full)
    axes = s.random.sample(range(x.rank), s.random.randint(1, x.rank))
    op = s.choice("ReduceSum", "ReduceMean", "ReduceMax", "Softmax")
    if op == "Softmax":
        s.like(op, x, bound=max(x.bound, 1), axis=axes[0])
    else:
        s.reduce(op, x, axes, s.chance(0.5))


def flag(s: Scope) -> Value:
    if s.chance(0.3) and (sized := [v for v in s.values if ranked(v)]):
        length = size(s, s.choice(*sized), 0)
        return s.add("Equal", [length, s.integers(s.choice(1, 2))], [1], type=BOOL)
    return s.shaped((), BOOL)


def result_like(s: Scope, x: Value, steps: list[Step]) -> Value:
    """Fills a subgraph, and finds in it a small value with the shape of x."""
    for _ in range(s.random.randint(0, 3)):
        s.random.choice(steps)(s)
    y = s.pick(lambda v: v.shape == x.shape) if x.bound < 100 else x
    return s.like("Tanh", y, bound=1) if y.bound > 8 else y


def branch(s: Scope, steps: list[Step]) -> None:
    templates = [s.pick() for _ in range(s.choice(1, 2))]
    s.values += templates
    test, graphs, results = flag(s), {}, []
    for name, truth in ("then_branch", True), ("else_branch", False):
        inner = s.nested()
        with s.never_running(bool(s.case.feeds.get(test.name, truth) != truth)):
            results += (outputs := [result_like(inner, x, steps) for x in templates])
        graphs[name] = inner.graph([], outputs)
    s.add("If", [test], templates[0].shape, type=FLOAT, bound=8, **graphs)
    for template in templates[1:]:
        s.values.append(Value(s.case.name(), template.shape, bound=8))
        s.nodes[-1].output.append(s.values[-1].name)


def loop(s: Scope, steps: list[Step]) -> None:
    starts = [s.pick(lambda v: v.bound <= 8) for _ in range(s.choice(1, 2))]
    trips = s.choice(0, 1, 2, 3)
    limit = s.integers(trips)
    if s.chance(0.5):
        limit = s.input((), INT)
        s.case.feeds[limit.name] = np.array(trips, np.int64)
    iteration, going = Value(s.case.name(), (), INT, True), Value(s.case.name(), (), BOOL, True)
    states = [Value(s.case.name(), start.shape, bound=8) for start in starts]
    body = s.nested(iteration, *states)
    with s.never_running(trips == 0):
        results = [result_like(body, state, steps) for state in states]
    shapes = [start.shape for start in starts]
    if trips > 0 and s.chance(0.5):
        results.append(result_like(body, body.pick(), steps))
        shapes.append((trips, *results[-1].shape))
    arguments = [value.declared() for value in (iteration, going, *states)]
    for scalar in arguments[:2]:
        scalar.type.tensor_type.shape.SetInParent()
    operands = [limit, s.constant(True, BOOL), *starts]
    graph = body.graph(arguments, [going, *results])
    s.add("Loop", operands, shapes[0], type=FLOAT, bound=8, body=graph)
    for shape in shapes[1:]:
        s.values.append(Value(s.case.name(), shape, bound=8))
        s.nodes[-1].output.append(s.values[-1].name)


Step = Callable[[Scope], None]
STEPS: list[Step] = [
    *[unary, arithmetic, arithmetic, arithmetic, select, cast, reduction],
    *[transpose, transpose, view, view, computed_shape, movement, movement],
]
