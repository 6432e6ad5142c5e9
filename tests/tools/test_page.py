"""What `pith inspect --html` writes. page_in_browser.py tests what a browser makes of it."""

import json
from collections.abc import Callable
from html.parser import HTMLParser
from pathlib import Path
from typing import Any

import pytest

from development.driver import UNSUPPORTED, USAGE, call, convert, report
from support import parse, save
from support.pages import CONTROL_FLOW, HOSTILE_NAMES, hostile_model, write_page

Fails = Callable[..., str]


class Page(HTMLParser):
    def __init__(self, model: Path, *flags: str) -> None:
        super().__init__()
        self.tags: list[tuple[str, Any]] = []
        self.text = write_page(model, *flags).read_text(encoding="utf-8")
        self.feed(self.text)

    def handle_starttag(self, tag: str, attrs: Any) -> None:
        self.tags.append((tag, attrs))

    def handle_data(self, data: str) -> None:
        if self.tags and ("id", "data") in self.tags[-1][1] and data.strip():
            self.json = data
            self.data = json.loads(data)

    def result_types(self, operator: str) -> list[str]:
        [node] = [node for node in self.data["nodes"] if node["operator"] == operator]
        return [self.data["values"][value]["type"] for value in node["results"]]

    def memory_by_step(self) -> list[int]:
        memory = self.data["memory"]
        return [
            sum(
                each["bytes"] for each in memory["tensors"] if each["first"] <= step <= each["last"]
            )
            for step in range(len(memory["steps"]))
        ]


def converted_page(model: str, *flags: str) -> Page:
    convert(save(model, Path("model.onnx")), Path("model.pith"))
    return Page(Path("model.pith"), *flags)


def test_an_onnx_page_is_of_the_file_that_convert_writes(affine_onnx: Path) -> None:
    data = Page(affine_onnx, "--dim=batch=7").data
    conversion = convert(affine_onnx, Path("out.pith"), "--dim=batch=7")
    assert data["bytes"] == conversion["bytes"]
    assert data["memory"]["planned"] == conversion["working_memory"]["bytes"]
    hits = {rule["name"]: rule["hits"] for rule in data["conversion"]["rules"]}
    assert hits == conversion["rule_hits"] != {}
    [node] = data["nodes"]
    assert node["origins"][0] == 'MatMul of "product"'
    assert ["activation", "relu"] in node["attributes"]
    assert data["values"][node["results"][0]]["type"] == "f32[7,2]"
    assert data["values"][node["operands"][1]]["elements"] == "1, 3, 5, 2, 4, 6"


def test_a_pith_page_has_types_but_no_rules(affine_pith: Path) -> None:
    page = Page(affine_pith)
    assert page.data["conversion"] is None
    assert page.result_types("dense") == ["f32[batch,2]"]


def test_the_same_bytes_from_any_folder(affine_onnx: Path) -> None:
    Path("elsewhere").mkdir()
    first = Page(affine_onnx).text
    assert Page(affine_onnx.rename("elsewhere/affine.onnx")).text == first


def test_the_page_refers_to_nothing_outside(affine_onnx: Path) -> None:
    page = Page(affine_onnx)
    assert not [name for _, pairs in page.tags for name, _ in pairs if name in ("src", "href")]
    assert "://" not in page.text


@pytest.mark.parametrize("is_converted", [False, True])
def test_names_stay_text(is_converted: bool, affine_onnx: Path) -> None:
    model = hostile_model()
    if is_converted:
        convert(model, model := model.with_suffix(".pith"))
    page = Page(model)
    assert page.tags == Page(affine_onnx).tags
    assert "<" not in page.json
    assert [port["name"] for port in page.data["inputs"]] == HOSTILE_NAMES
    assert page.data["metadata"][: len(HOSTILE_NAMES)] == [[name, name] for name in HOSTILE_NAMES]
    assert page.data["title"] == model.name


def test_types_inside_subgraphs_are_worked_out_again() -> None:
    page = converted_page(CONTROL_FLOW)
    assert page.result_types("cos") == page.result_types("activation") == ["f32[n,4]"]
    [grown] = page.result_types("concat")
    assert grown.startswith("f32[?") and grown.endswith(",4]")
    assert page.data["memory"]["unsized"] > 0
    order = [page.data["nodes"][node]["operator"] for node in page.data["memory"]["steps"]]
    assert len(order) == len(page.data["nodes"])
    assert order.index("cos") < order.index("if") < order.index("activation") < order.index("while")


def test_memory_over_the_run() -> None:
    page = converted_page("""g (float[1, n] x) => (float[1, 1] y) {
      twice = Concat<axis=1>(x, x)  in_place = Sin(twice)
      more = Concat<axis=1>(in_place, x)  y = ReduceMax(more) }""", "--dim=n=100")  # fmt: skip
    assert page.data["memory"]["example_sizes"] == ["n=100"]
    assert page.memory_by_step() == [800, 800, 800 + 1200, 1200 + 4]


@pytest.mark.parametrize(
    ("inputs", "body", "flags", "sizes"),
    [
        ("float[b, n] x", "y = Sin(x)", [], ["b=1", "n=128"]),
        ("float[b, ?] x", "y = Sin(x)", ["--shape=x=3,-1"], ["b=3", "x[1]=128"]),
        ("float[1, n] x, float[256, 2] w", "y = MatMul(x, w)", [], ["n=256"]),
        (
            "float[1, n] x, float[1, m] z",
            "t = Concat<axis=1>(x, x) y = Add(t, z)",
            ["--dim=n=128"],
            ["n=128", "m=256"],
        ),
        (
            'float[a] x, float[b] z, float["a + b"] w',
            "y = Sin(x)",
            ["--dim=a=5"],
            ["a=5", "b=128", "a + b=133"],
        ),
    ],
)
def test_example_sizes(inputs: str, body: str, flags: list[str], sizes: list[str]) -> None:
    memory = converted_page(f"g ({inputs}) => (float[] y) {{ {body} }}", *flags).data["memory"]
    assert (memory["example_sizes"], memory["failure"]) == (sizes, "")


def test_sizes_that_the_model_refuses_are_told() -> None:
    model = "g (float[1, n] x, float[7, 2] w) => (float[1, 2] y) { y = MatMul(x, w) }"
    assert 'MatMul of "y"' in converted_page(model, "--dim=n=8").data["memory"]["failure"]


def test_refusals(affine_onnx: Path, affine_pith: Path, fails: Fails) -> None:
    convert(affine_onnx, Path("affine.tflite"))
    for model in (affine_onnx, affine_pith):
        assert "would overwrite" in fails(USAGE, "inspect", model, "--html", f"./{model.name}")
        assert report("inspect", model)["operators"]
    assert "ONNX and .pith" in fails(USAGE, "inspect", "affine.tflite", "--html=page.html")
    for flag, message in [
        ("--weights=int8", "only for ONNX"),
        ("--dim=bach=2", "did you mean 'batch'?"),
        ("--shape=x=2,4", "cannot have the shape"),
    ]:
        assert message in fails(USAGE, "inspect", affine_pith, "--html=page.html", flag)
    odd = parse("g (float[2] x) => (float[2] y) { y = acme.Twist(x) }", domains={"acme": 1})
    assert (
        call("inspect", save(odd, Path("odd.onnx")), "--html=page.html").returncode == UNSUPPORTED
    )
    assert not Path("page.html").exists()
