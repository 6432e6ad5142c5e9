"""Writes graphs of about `count` nodes, each large in one way, as ONNX's text without a header."""

from collections.abc import Callable, Iterable


def graph(nodes: Iterable[str], result: str, initializers: Iterable[str] = ()) -> str:
    constants = ["int64 zero = {0}", "int64[1] axes = {0}", "int64[1] rest = {-1}", *initializers]
    return (
        f"g (float[n, 4] v0, bool p, int64 m) => (float[] {result}) <{', '.join(constants)}>"
        + "{\n" + "\n".join(nodes) + "\n}"
    )  # fmt: skip


def links(count: int, name: str = "v") -> list[str]:
    operators = "Sin", "Relu", "Neg", "Tanh"
    return [f"{name}{i + 1} = {operators[i % 4]}({name}{i})" for i in range(count)]


def chain(count: int) -> str:
    return graph(links(count), f"v{count}")


def reversed_chain(count: int) -> str:
    return graph(reversed(links(count)), f"v{count}")


def many_users(count: int) -> str:
    return graph(
        (f"v{i + 1} = {('Add', 'Mul')[i % 2]}(v{i}, v0)" for i in range(count)), f"v{count}"
    )


def many_operands(count: int) -> str:
    parts = [f"p{i} = LeakyRelu<alpha = {i}.5>(v0)" for i in range(count)]
    operands = ", ".join(f"p{i}" for i in range(count))
    return graph([*parts, f"y = Concat<axis = 0>({operands})"], "y")


def many_initializers(count: int) -> str:
    nodes = (f"v{i + 1} = {('Add', 'Mul')[i % 2]}(v{i}, w{i})" for i in range(count))
    return graph(nodes, f"v{count}", (f"float[4] w{i} = {{1, 2, 3, {i}}}" for i in range(count)))


def many_ifs(count: int) -> str:
    nodes = (
        f"v{i + 1} = If(p) <then_branch = g () => (float[] t) {{ t = Sin(v{i}) }},"
        f" else_branch = g () => (float[] t) {{ t = Add(v{i}, v0) }}>"
        for i in range(count // 3)
    )
    return graph(nodes, f"v{count // 3}")


def large_loop_body(count: int) -> str:
    signature = f"g (int64 i, bool go, float[] s0) => (bool go, float[] s{count})"
    return graph([f'y = Loop(m, "", v0) <body = {signature} {{', *links(count, "s"), "}>"], "y")


def shape_chain(count: int) -> str:
    nodes = (
        f"s{i} = Shape(v{i})  n{i} = Gather(s{i}, zero)  u{i} = Unsqueeze(n{i}, axes)"
        f"  c{i} = Concat<axis = 0>(u{i}, rest)  r{i} = Reshape(v{i}, c{i})  v{i + 1} = Sin(r{i})"
        for i in range(count // 6)
    )
    return graph(nodes, f"v{count // 6}")


def transposes(count: int) -> str:
    nodes = (f"t{i} = Transpose(v{i})  v{i + 1} = Sin(t{i})" for i in range(count // 2))
    return graph(nodes, f"v{count // 2}")


GRAPHS: dict[str, Callable[[int], str]] = {
    "a chain": chain,
    "a chain, listed backwards": reversed_chain,
    "one value with many users": many_users,
    "one node with many operands": many_operands,
    "many initializers": many_initializers,
    "many Ifs": many_ifs,
    "a large loop body": large_loop_body,
    "a shape chain": shape_chain,
    "many transposes": transposes,
}
