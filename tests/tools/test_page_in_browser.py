"""The page of `pith inspect --html` in Firefox, with real clicks and keys."""

import json
from collections.abc import Iterator
from pathlib import Path

import pytest

from development.driver import convert
from support import save
from support.browser import ENTER, ESCAPE, Browser, firefox
from support.pages import CONTROL_FLOW, HOSTILE_NAMES, hostile_model, write_page

BOXES = """return [...document.querySelectorAll(".item:not(.open) > .box")]
             .map((box) => box.getBoundingClientRect().toJSON())"""


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    with firefox() as started:
        yield started


def residual_layers(count: int) -> Path:
    """Each has four nodes in a scope of its own, and reads the input."""
    layers = (
        f'["/layer.{i}/sin"] s{i} = Sin(x{i})  ["/layer.{i}/mul"] m{i} = Mul(s{i}, x0)'
        f'["/layer.{i}/cos"] c{i} = Cos(x{i})  ["/layer.{i}/sub"] x{i + 1} = Sub(m{i}, c{i})'
        for i in range(count)
    )
    text = f"g (float[n] x0) => (float[n] x{count}) {{ {' '.join(layers)} }}"
    return save(text, Path("layers.onnx"))


def panel(browser: Browser) -> str:
    return browser.texts("#panel")[0]


@pytest.mark.parametrize("is_converted", [False, True])
def test_names_stay_text(browser: Browser, is_converted: bool) -> None:
    model = hostile_model()
    if is_converted:
        convert(model, model := model.with_suffix(".pith"))
    browser.open(write_page(model))
    assert set(HOSTILE_NAMES) <= set(browser.texts("#panel .link"))
    browser.type("#search", "onerror add" + ENTER)
    assert "</script><img src=x onerror=" in panel(browser)
    assert browser.texts("img") == []
    assert len(browser.texts("script")) == 2
    assert browser.run("return document.title") == f"{model.name} · Pith"


def test_subgraphs_fold(browser: Browser) -> None:
    browser.open(write_page(save(CONTROL_FLOW, Path("model.onnx"))))
    browser.click("#fit")
    assert {"sin", "cos", "concat"} <= set(browser.texts(".node .title"))
    browser.click(".title", "else")
    assert {"sin", "cos"} & set(browser.texts(".node .title")) == {"sin"}
    browser.click("#fold")
    assert browser.texts(".control .title") == ["▸ if", "▸ while"]
    browser.click(".title", "while")
    assert browser.texts(".subgraph .title") == ["▸ condition", "▸ body"]


def test_a_click_selects_and_a_drag_moves(browser: Browser, affine_onnx: Path) -> None:
    browser.open(write_page(affine_onnx))
    before = browser.run(BOXES)[0]
    browser.mouse(browser.find(".node .target"), drag=(40, 30))
    after = browser.run(BOXES)[0]
    assert (after["x"] - before["x"], after["y"] - before["y"]) == pytest.approx((40, 30), abs=0.1)
    assert browser.texts(".selected") == []
    browser.click(".title", "dense + relu")
    for fact in ['MatMul of "product"', "f32[batch,2]", "f32[1,2] at the example", "= -10, 10"]:
        assert fact in panel(browser)


def test_search_unfolds_a_large_model_to_the_match(browser: Browser) -> None:
    browser.open(write_page(residual_layers(300)))
    assert (len(browser.texts(".folded")), len(browser.texts(".node"))) == (300, 0)
    browser.type("#search", "cos layer.250/")
    assert browser.texts("#panel h2") == ["1 found"]
    assert browser.texts(".found .title") == ["▸ layer.250"]
    browser.type("#search", ENTER)
    assert browser.texts(".item.selected .title") == ["cos"]
    browser.click(".item.selected .target")  # Fails unless it is in sight.
    assert 'Cos "/layer.250/cos"' in panel(browser)
    browser.type("#search", ESCAPE)
    assert browser.texts(".found") == []
    browser.click("#unfold")
    assert len(browser.texts(".node")) == 1200


def test_no_two_nodes_overlap(browser: Browser) -> None:
    for model in [residual_layers(8), save(CONTROL_FLOW, Path("model.onnx"))]:
        browser.open(write_page(model))
        browser.click("#unfold")
        boxes = browser.run(BOXES)
        assert len(boxes) > 20
        for i, a in enumerate(boxes):
            for b in boxes[:i]:
                across = min(a["right"], b["right"]) - max(a["left"], b["left"])
                down = min(a["bottom"], b["bottom"]) - max(a["top"], b["top"])
                assert across < 0 or down < 0


def test_the_sheets(browser: Browser, affine_onnx: Path, affine_pith: Path) -> None:
    browser.open(write_page(affine_onnx))
    browser.click("#bytes-tab")
    assert browser.texts("#bytes h2")[0] == f"The file: {affine_pith.stat().st_size} B"
    assert "fuse-activation" in browser.texts("#rules td")
    browser.click("#bytes .link", "product")
    assert browser.texts(".item.selected .title") == ["dense + relu"]

    browser.open(write_page(affine_pith, "--dim=batch=256"))
    assert "does not record" in browser.texts("#rules")[0]
    assert browser.texts("#memory h2") == ["Working memory peaks at 2.0 KiB", "2.0 KiB at step 1"]
    assert "batch=256" in browser.texts("#memory")[0]


def with_accuracy(page: Path, **accuracy: object) -> Path:
    """Gives the page figures that no calibration would come to exactly."""
    text, blank = page.read_text(encoding="utf-8"), '"accuracy":null'
    assert text.count(blank) == 1
    data = json.dumps({"cosine": 0.99, "layers": [], "weights": [], **accuracy})
    page.write_text(text.replace(blank, '"accuracy":' + data.replace("<", "\\u003c")), "utf-8")
    return page


def cause(name: str, share: float, origin: str = "") -> dict[str, object]:
    return {"name": name, "origin": origin, "precision": "int8", "share": share, "sensitivity": 0}


def test_the_layers_that_cost_accuracy(browser: Browser) -> None:
    page = write_page(residual_layers(30))
    browser.open(page)
    assert browser.texts("#accuracy-tab") == browser.texts(".error") == []

    layers = [
        cause("/layer.2/sin", 0.2),
        cause("the worst", 0.7, 'Cos "/layer.2/cos"'),
        cause("/layer.5/mul", 0.001),
        cause(HOSTILE_NAMES[0], 0.099),
    ]
    browser.open(with_accuracy(page, layers=layers))
    assert browser.texts(".folded .error") == ["90.0%"]
    browser.click("#accuracy-tab")
    ranked = ["costhe worst", "sin/layer.2/sin", HOSTILE_NAMES[0], "mul/layer.5/mul"]
    assert browser.texts("#accuracy td:first-child") == ranked
    browser.click("#accuracy .link", "the worst")
    assert browser.texts(".item.selected .title") == ["cos"]
    assert sorted(browser.texts(".node .error")) == ["20.0%", "70.0%"]
    assert "int8, 70.0% of the error" in panel(browser)


def test_a_weight_tensor_counts_for_its_reader(browser: Browser, affine_onnx: Path) -> None:
    weights = [cause("w", 1, 'MatMul of "product"')]
    browser.open(with_accuracy(write_page(affine_onnx), weights=weights))
    assert browser.texts(".node .error") == ["100.0%"]
    assert browser.texts("#accuracy h2")[1:] == ["Weight tensors, the costliest first"]


def test_a_model_without_nodes(browser: Browser) -> None:
    model = save("g (float[2] x) => (float[2] x) {}", Path("model.onnx"))
    browser.open(write_page(model))
    assert browser.texts(".title") == ["x", "x"]
    assert "Inputs" in panel(browser)
