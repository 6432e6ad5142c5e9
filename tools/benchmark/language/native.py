"""Times a prompt and the steps after it on this machine, and weighs a long session."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence

from benchmark.entrants import Failure
from benchmark.language import llama_cpp
from benchmark.language.entrants import Entrant, Question
from benchmark.tables import number, table, times
from development.packages import RUNTIME_LIBRARY

STEPS = 32

Figures = dict[str, float]


def ask(entrant: Entrant, task: str, question: Question) -> Figures:
    library = llama_cpp.native_library() if entrant.is_peer else RUNTIME_LIBRARY
    command = [sys.executable, "-m", *entrant.command(task, library)]
    # NumPy's own threads would spin beside the runtime's.
    variables = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    if subprocess.call(command, cwd=question.folder, env=variables) != 0:
        raise Failure(f"{entrant.label} does not run.")
    return question.answer(entrant)


def measure(
    entrants: Sequence[Entrant], timed: Question, held: Question | None, rounds: int
) -> dict[Entrant, Figures]:
    """The entrants take turns, and each figure is the least of an entrant's turns."""
    turns = [[ask(entrant, "time", timed) for entrant in entrants] for _ in range(rounds)]
    results = {}
    for entrant, *own in zip(entrants, *turns, strict=True):
        least = {key: min(turn[key] for turn in own) for key in own[0]}
        results[entrant] = (ask(entrant, "hold", held) if held else {}) | least
    return results


def markdown(results: Mapping[Entrant, Figures]) -> str:
    def with_lead(entrant: Entrant, key: str) -> list[str]:
        own, peers = results[entrant][key], [results[e][key] for e in results if e.is_peer]
        return [number(own), times(min(peers) / own) if peers and not entrant.is_peer else ""]

    rows = [
        [
            entrant.label,
            f"{entrant.file.stat().st_size / 1e6:.1f}",
            *with_lead(entrant, "prompt_s"),
            *with_lead(entrant, "step_ms"),
            number(figures["private_mb"]) if "private_mb" in figures else "",
            f"{figures['cosine']:.3f}",
        ]
        for entrant, figures in results.items()
    ]
    head = ["File", "MB", "Prompt, s", "Lead", "Step, ms", "Lead", "Private MB", "Centred cosine"]
    return table("A prompt and its steps, on one thread", head, rows)
