"""Models for the tests of `pith inspect --html`."""

from __future__ import annotations

from pathlib import Path

from onnx import TensorProto, helper

from development.driver import report

CONTROL_FLOW = """
g (bool which, int64 trips, float[n, 4] x) => (float[n, 4] y, float[m, 4] rows) {
  picked = If(which) <then_branch = a () => (float[n, 4] s) { s = Sin(x) },
                      else_branch = b () => (float[n, 4] c) { c = Cos(x) }>
  y, rows = Loop(trips, , picked, x)
      <body = step (int64 i, bool go, float[n, 4] state, float[k, 4] so_far)
      => (bool go, float[n, 4] next, float[j, 4] grown) {
    next = Tanh(state)
    grown = Concat<axis=0>(so_far, next)
  }>
}
"""

HOSTILE_NAMES = [
    "</script><img src=x onerror=\"document.title='broken'\">",
    "<!--<script>",
    "{data}{scripts}}{",
    "__proto__",
    "'\"\\ &amp; \u2028",
    "not \ufffd\ufffd UTF-8",
]


def hostile_model() -> Path:
    """Its inputs, sizes, nodes, scopes and metadata have `HOSTILE_NAMES`, and its file one too."""
    names = [name.replace("\ufffd", "@") for name in HOSTILE_NAMES]
    inputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, [names[0]]) for name in names]
    sums = [names[0], *(f"{name} sum" for name in names)]
    nodes = [
        helper.make_node("Add", [sums[i], name], [sums[i + 1]], f"/<img src=x>/{name}")
        for i, name in enumerate(names)
    ]
    output = helper.make_tensor_value_info(sums[-1], TensorProto.FLOAT, [None])
    graph = helper.make_graph(nodes, "g", inputs, [output])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)])
    helper.set_model_props(model, {name: name for name in names})
    path = Path("<img src=x>.onnx")
    path.write_bytes(model.SerializeToString().replace(b"@@", b"\xff\xfe"))
    return path


def write_page(model: Path, *flags: str) -> Path:
    report("inspect", model, "--html=page.html", *flags)
    return Path("page.html")
