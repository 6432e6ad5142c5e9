"""Half floats in `verify` and `check`, their calibration by `--samples`, and its plans."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest

from development.driver import FAILED, INVALID, USAGE, call, report
from support import f32, floats, save
from support.halves import WIDTH, matrix, narrow_nodes, network

Fails = Callable[..., str]
CONVERT = ["m.onnx", "-o", "m.pith", "--activations=f16"]
SAMPLES = ["--samples=a.npz", "--samples=b.npz"]
VERIFY = ["m.onnx", "m.pith", "--inputs=unseen.npz"]


def set_up(model: onnx.ModelProto, scale: float = 1) -> None:
    save(model, Path("m.onnx"))
    for seed, name in enumerate(["a", "b", "unseen"]):
        np.savez(name, x=f32(floats(16, WIDTH, seed=seed) * scale))


def mismatch() -> str:
    result = call("verify", *VERIFY)
    assert result.returncode == FAILED
    assert "--samples" in result.stdout
    return result.stderr


def layers_of(conversion: Any) -> dict[str, Any]:
    return {layer["name"]: layer for layer in conversion["half_floats"]["layers"]}


def loud_model(activation: str = "Relu") -> onnx.ModelProto:
    """The values of `loud` reach some 400,000."""
    body = f"""first = MatMul(x, A)  r = Relu(first)
        loud = MatMul(r, B)  s = {activation}(loud)  y = MatMul(s, C)"""
    return network(body, A=matrix(1, 300), B=matrix(2, 500), C=matrix(3, 0.01))


def test_an_overflow_fails_the_run_and_the_check_by_name(fails: Fails) -> None:
    set_up(loud_model())
    report("convert", *CONVERT)
    for message in (
        fails(INVALID, "run", "m.pith", "--inputs=unseen.npz", "-o", "out"),
        mismatch(),
    ):
        assert '"loud"' in message
        assert "65504" in message


def test_samples_rescale_it() -> None:
    set_up(loud_model())
    conversion = report("convert", *CONVERT, *SAMPLES)
    loud = layers_of(conversion)["loud"]
    assert conversion["operators"] == {"cast": 2, "half_dense": 3}
    assert loud["largest"] > 65504
    assert 2**12 <= loud["largest"] * 2 ** loud["exponent"] <= 2**13
    assert 1e-4 < loud["error"] < 5e-3
    assert report("verify", *VERIFY)["ok"]


def test_the_conversions_own_check_takes_the_samples() -> None:
    set_up(loud_model())
    for flags, name in ([], "a.npz"), (["--inputs=unseen.npz"], "unseen.npz"):
        result = call("convert", *CONVERT, *SAMPLES, "--verify", *flags)
        assert result.returncode == 0
        assert f"{name}  ok" in result.stdout


def test_what_cannot_be_rescaled_is_widened() -> None:
    set_up(loud_model("Gelu"))
    conversion = report("convert", *CONVERT, *SAMPLES)
    assert narrow_nodes(conversion) == {"first", "y"}
    assert "overflow" in layers_of(conversion)["loud"]["reason"]
    assert report("verify", *VERIFY)["ok"]


def test_faint_values_are_rescaled_too() -> None:
    body = """first = MatMul(x, A)  r = Relu(first)
        faint = MatMul(r, B)  s = Relu(faint)  y = MatMul(s, C)"""
    set_up(network(body, A=matrix(1, 1e-3), B=matrix(2, 1e-3), C=matrix(3, 1e3)), 0.1)
    report("convert", *CONVERT)
    mismatch()
    conversion = report("convert", *CONVERT, *SAMPLES)
    assert conversion["operators"]["half_dense"] == 3
    assert layers_of(conversion)["faint"]["exponent"] > 10
    assert report("verify", *VERIFY)["ok"]


def test_only_the_layers_that_cost_accuracy_are_widened() -> None:
    # A large offset, which the next layer takes away, leaves few bits for the signal.
    body = """first = MatMul(x, A)  t = Tanh(first)
        p = MatMul(t, B)  lifted = Add(p, offset)  r = Relu(lifted)
        q = MatMul(r, C)  lowered = Sub(q, its_image)  u = Tanh(lowered)
        y = MatMul(u, A)"""
    offset = np.full(WIDTH, 1000.0)
    set_up(network(body, offset=offset, its_image=offset @ matrix(3)))
    report("convert", *CONVERT)
    mismatch()
    conversion = report("convert", *CONVERT, *SAMPLES)
    assert narrow_nodes(conversion) == {"first", "y"}
    assert conversion["half_floats"]["cosine"] >= 0.9995
    assert report("verify", *VERIFY)["ok"]


@pytest.mark.parametrize("weights", [[], ["--weights=auto", "--min-cosine=0.999"]])
def test_a_plan_replays_to_the_same_bytes(weights: list[str]) -> None:
    set_up(loud_model("Gelu"))
    conversion = report("convert", *CONVERT, *SAMPLES, *weights, "--save-plan=m.plan")
    assert any("int" in each["width"] for each in conversion["weights"]) == bool(weights)
    calibrated = Path("m.pith").read_bytes()
    report("convert", *CONVERT, "--plan=m.plan")
    assert Path("m.pith").read_bytes() == calibrated
    assert report("verify", *VERIFY)["ok"]


def test_a_plan_can_be_edited(fails: Fails) -> None:
    set_up(loud_model())
    report("convert", *CONVERT, *SAMPLES, "--save-plan=m.plan")
    plan = Path("m.plan")
    plan.write_text(plan.read_text().replace("node first f16", "node first f32"))
    assert narrow_nodes(report("convert", *CONVERT, "--plan=m.plan")) == {"loud", "y"}
    for line in "node y int8", "node y f16 3", "node y f16 2^99":
        plan.write_text(line)
        assert "m.plan:1" in fails(INVALID, "convert", *CONVERT, "--plan=m.plan")


def test_samples_combine_with_integer_weights() -> None:
    set_up(loud_model())
    conversion = report("convert", *CONVERT, *SAMPLES, "--weights=int8")
    assert {each["width"] for each in conversion["weights"]} == {"int8"}
    assert report("verify", *VERIFY)["ok"]


def test_samples_calibrate_a_float16_model_and_no_float32_one(fails: Fails) -> None:
    set_up(loud_model())
    assert "--activations f16" in fails(USAGE, "convert", "m.onnx", "-o", "m.pith", *SAMPLES)
    save(network("y = MatMul(x, A)", dtype=np.float16), Path("m.onnx"))
    np.savez("a", x=floats(16, WIDTH).astype(np.float16))
    assert "y" in layers_of(report("convert", "m.onnx", "-o", "m.pith", "--samples=a.npz"))


def test_the_text_names_what_changed() -> None:
    set_up(loud_model("Gelu"))
    text = call("convert", *CONVERT, *SAMPLES).stdout
    assert "On 2 samples" in text
    assert "its values come near overflow" in text


def test_verify_rounds_as_a_phone_does() -> None:
    # Once a sum in half floats is 2048, adding 1 leaves it as it is.
    set_up(network("y = MatMul(x, A)", A=np.ones((WIDTH, WIDTH))))
    np.savez("unseen", x=f32([[2048] + [1] * (WIDTH - 1)] * 16))
    report("convert", *CONVERT)
    verdict = json.loads(call("verify", "--json", *VERIFY).stdout)
    assert verdict["outputs"][0]["error"] > 2**-9
    assert verdict["min_cosine"] == 0.999
