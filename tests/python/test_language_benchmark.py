"""The comparison with llama.cpp: its turns, checks and tables. Nothing here builds the peer."""

import pickle
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import pith
from benchmark.arm.scores import Score
from benchmark.entrants import Failure
from benchmark.language import emulated, native, worker
from benchmark.language.entrants import Entrant, Question
from support import floats, with_weights

DECODER = """
g (int64[1, n] input_ids, int64[1, n] position_ids, int64[1, all] attention_mask,
   float[1, past, 6] past_rows) => (float[1, n, 6] logits, float[1, all, 6] present_rows)
<int64[1] axis = {1}> {
  rows = Gather(table, input_ids)
  present_rows = Concat <axis = 1> (past_rows, rows)
  mask = Cast <to = 1> (attention_mask)
  seen = MatMul(mask, present_rows)
  turned = Gather(table, position_ids)
  logits = Mul(seen, turned)
}"""
OURS, PLAIN, FLASH = (Entrant(name, Path(__file__)) for name in ("pith", "Q4_0", "Q4_0+flash"))


def test_a_worker_feeds_a_file_and_is_held_to_the_float_logits(tmp_path):
    table, prompt = floats(8, 6), np.array([5, 1, 4])
    pith.convert(with_weights(DECODER, table=table), "a.pith", state="present_rows=past_rows")
    (tmp_path / worker.QUESTION).write_bytes(pickle.dumps((prompt, np.array([2, 2]))))
    question, entrant = Question.__new__(Question), Entrant("a.pith", tmp_path / "a.pith")
    question.folder, question.expected = tmp_path, table[prompt].sum(0) * table[2]
    figures = native.ask(entrant, "time", question)
    assert figures.keys() == {"cosine", "prompt_s", "step_ms"}
    assert figures["cosine"] == pytest.approx(1)
    question.expected = -question.expected
    with pytest.raises(Failure, match="cosine of only -1"):
        native.ask(entrant, "hold", question)


def test_entrants_alternate_and_meet_the_best_peer_of_each_column(monkeypatch):
    asked, times = [], {OURS: (1, 4), PLAIN: (3, 6), FLASH: (2, 8)}

    def ask(entrant, task, question):
        asked.append(entrant)
        slowness = 2 if asked.count(entrant) == 1 else 1
        prompt, step = times[entrant]
        return {"cosine": 1, "prompt_s": prompt * slowness, "step_ms": step * slowness}

    monkeypatch.setattr(native, "ask", ask)
    table = native.markdown(native.measure(list(times), None, None, rounds=2))
    assert asked == [OURS, PLAIN, FLASH] * 2
    assert "| 1.00 | 2.00× | 4.00 | 1.50× |" in table


def test_a_peers_cycles_are_kept_until_the_prompt_changes(tmp_path, monkeypatch):
    counted, question = [], SimpleNamespace(folder=tmp_path)

    def count(entrant, question, cpu, show):
        counted.append(entrant)
        cycles = {"A76": 4 * 10**6 if entrant.is_peer else 3 * 10**6}
        return Score("", entrant.name, cpu, emulated.digest_of(question), cycles=cycles)

    monkeypatch.setattr(emulated, "count", count)
    for prompt in b"one", b"one", b"two":
        (tmp_path / worker.QUESTION).write_bytes(prompt)
        board = emulated.measure([OURS, FLASH], question, ["cortex-a76"], tmp_path / "kept", 0)
    assert counted == [OURS, FLASH, OURS, OURS, FLASH]
    assert "| `pith` | 3.00 (0.75) |" in emulated.markdown(board)
