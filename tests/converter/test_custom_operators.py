"""What the converter makes of operators that it does not know. The C API's tests run them."""

from pathlib import Path

from development import driver
from support import converted, operators, parse, refusal, save

ALLOW = ["--allow-custom"]
DOMAINS = {"own": 1}


def test_every_unknown_operator_is_named_with_the_way_out() -> None:
    text = "g (float[2] x) => (y) { a = own.First(x)  y = own.Second(a) }"
    message = refusal(parse(text, domains=DOMAINS))
    assert all(word in message for word in ["own.First", "own.Second", "--allow-custom"])


def test_an_undeclared_result_has_the_type_of_the_first_operand(tmp_path: Path) -> None:
    model = parse("g (int32[2] x) => (y) { a = own.F(x)  y = Neg(a) }", domains=DOMAINS)
    result = driver.call("inspect", save(model, tmp_path / "model.onnx"), *ALLOW)
    assert result.returncode == 0 and '"a" is taken to be i32' in result.stderr
    with converted(model, ALLOW) as path:
        assert driver.report("inspect", path)["outputs"][0]["type"] == "i32"


def test_declared_sizes_are_not_folded_in() -> None:
    text = "g (float[n] x) => (y) <float[5] a> { a = own.F(x)  y = Shape(a) }"
    assert {"shape", "sizes"} & set(operators(parse(text, domains=DOMAINS), ALLOW))
