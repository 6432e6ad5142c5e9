"""The scoreboard's comparisons and kept scores. Nothing here is emulated."""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from benchmark import manual
from benchmark.arm import budgets, cycles, entrants, scoreboard, tables
from benchmark.arm.emulator import Trace, join_pieces
from benchmark.arm.scores import PITH_ENTRANTS, USUAL_PEERS, Score
from benchmark.arm.small_models import transformer

CORES = cycles.CORES["cortex-a76"]
HALF = "pith --activations f16"


def score(entrant, a76=0, x1=0, cosine=1.0, failed=None):
    figures = {"A76": a76 * 10**6, "X1": x1 * 10**6}
    misses = {"l1_misses": a76 * 10**5, "l2_misses": {"A76": a76 * 10**4}}
    return Score("", entrant, "", "", failed, 1 - cosine, cosine, cycles=figures, **misses)


def by_entrant(*scores):
    return {each.entrant: each for each in scores}


def test_each_precision_meets_its_own_best_peer_on_each_core():
    board = {
        "split": by_entrant(
            score("pith", 10, 5),
            score("ort", 80, 30),
            score("litert", 90, 20),
            score("ncnn", failed="does not convert"),
            score(HALF, 4, 2, cosine=0.9999),
            score("mnn16", 1, 1, cosine=0.2),
            score("ncnn16", 6, 3, cosine=0.99),
        ),
        "behind": by_entrant(score("pith", 10, 4), score("mnn", 5, 1)),
        "alone": by_entrant(score("pith", 1, 1), score(HALF, failed="does not run")),
    }
    float32, half = tables.markdown(board, CORES, PITH_ENTRANTS).split("### Half floats")
    assert (
        "| `split` | ONNX Runtime, LiteRT | 10.0 / 80.0 | 8.00× | 5.00 / 20.0 | 4.00× " in float32
    )
    assert "| `alone` | none | 1.00 |  | 1.00 |  | 0.100 | 0.0100 | 0.0e+00 |" in float32
    assert "| Geometric mean |  |  | **2.00×** |  | **1.00×** |" in float32
    assert "| `split` | ncnn | 4.00 / 6.00 | 1.50× |" in half
    assert "| 0.400 / 0.600 | 0.0400 / 0.0600 | 1.0e-04 / 1.0e-02 | 0.99990 / 0.99000 |" in half
    assert "| `alone` | does not run |" in half
    assert "behind" not in half


def test_peers_are_kept_until_their_model_changes(tmp_path, monkeypatch):
    (tmp_path / "net" / "test_data_set_0").mkdir(parents=True)
    (tmp_path / "net" / "model.onnx").write_text("first")
    measured = []

    def measure(score, model, blocks_to_show):
        measured.append(score.entrant)
        score.instructions = len(measured)

    def compete(chosen=None, cpu="cortex-a76"):
        measured.clear()
        kept = tmp_path / "scores.jsonl"
        options = argparse.Namespace(zoo=tmp_path, keep=kept, cpu=cpu, entrants=chosen, show=0)
        return scoreboard.compete("net", options)

    monkeypatch.setattr(entrants, "measure", measure)
    first = compete()
    assert measured == [*PITH_ENTRANTS, *USUAL_PEERS]
    assert (compete(), measured) == (first, PITH_ENTRANTS)
    compete(["mnn"])
    assert (compete([])["mnn"].instructions, first["mnn"].instructions) == (1, 4)
    assert compete([], cpu="cortex-a710") == {}
    (tmp_path / "net" / "model.onnx").write_text("second")
    assert compete([]) == {}


def test_the_cosine_is_centred_and_forgives_a_layout():
    expected = np.array([[1.0, 2, 3], [4, 5, 9]])
    assert entrants.centred_cosine(expected.T[None], expected) == pytest.approx(1)
    assert entrants.centred_cosine(np.array([101, 103, 102]), expected[0]) == pytest.approx(0.5)
    assert entrants.centred_cosine(expected * np.nan, expected) == 0
    assert entrants.centred_cosine(expected[0], expected) == 0
    assert entrants.centred_cosine(np.array(3), np.array([3])) == 1


def test_a_block_ends_at_a_branch_wherever_qemu_cuts_it():
    add, branch = "1e212800", "54ffffa1"
    # A loop of 10 turns starts at 4092. The code before it runs into its first turn.
    lines = [f"1 4088 {add} {add}", f"9 4092 {add}", f"10 4096 {add}", f"10 4100 {branch}"]
    assert join_pieces([*lines, f"1 4104 {add}"]) == {
        (add, add, add, branch): 1,
        (add, add, branch): 9,
        (add,): 1,
    }


def test_the_blocks_that_are_not_timed_cost_as_much_per_instruction(monkeypatch):
    def llvm(program, *flags, source):
        if program == "llvm-mc":
            return "\tfadd s0, s0, s1 // encoding: [0x00,0x28,0x21,0x1e]"
        assert source.count("LLVM-MCA-BEGIN") == 1
        return "Total Cycles: 90"

    monkeypatch.setattr(cycles, "llvm", llvm)
    trace = Trace(Counter({("1e212800", "d65f03c0"): 995, ("d503201f",): 10}), [])
    estimate = cycles.estimate(trace, CORES)
    assert estimate.cycles(CORES[0]) == pytest.approx(2000 * 3 / 2)
    assert estimate.costliest(3, CORES[0]).splitlines()[1:] == ["fadd s0, s0, s1", "nop"]


def test_a_count_over_its_budget_fails_with_both_numbers(monkeypatch):
    monkeypatch.setattr(budgets, "count_instructions", lambda *arguments: 1001)
    monkeypatch.setattr(budgets, "BUDGETS", [(transformer, "", 1001)])
    budgets.check(Path(), Path())
    budgets.BUDGETS.append((transformer, "--math fast", 1000))
    with pytest.raises(SystemExit, match="fast: 1,001 instructions, of at most 1,000"):
        budgets.check(Path(), Path())


def test_the_manual_has_a_place_for_the_tables(tmp_path, monkeypatch):
    page = tmp_path / "page.md"
    page.write_text(manual.PAGE.read_text())
    monkeypatch.setattr(manual, "PAGE", page)
    for author, text in ("scoreboard", "stale"), ("benchmark", "timed"), ("scoreboard", "fresh"):
        manual.rewrite(author, f"<{text}>\n")
    assert [f"<{t}>" in page.read_text() for t in ("stale", "timed", "fresh")] == [
        False,
        True,
        True,
    ]
