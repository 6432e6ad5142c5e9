"""Estimates a prompt's cycles on Arm's cores, as the scoreboard does for other models."""

import hashlib
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchmark.arm import cycles, emulator, guest_system
from benchmark.arm.entrants import LIBRARY
from benchmark.arm.scores import Ledger, Score
from benchmark.entrants import Failure
from benchmark.language import llama_cpp, worker
from benchmark.language.entrants import Entrant, Question
from benchmark.tables import number, table

# An entrant has a score for each processor that qemu played.
Board = Mapping[Entrant, Sequence[Score]]


def digest_of(question: Question) -> str:
    """Covers all that a peer's score depends on."""
    recipe = [*llama_cpp.RECIPE, str(llama_cpp.FILE_TYPES), str(llama_cpp.ARM_FEATURES)]
    digest = hashlib.sha256(" ".join(recipe).encode())
    for path in emulator.PLUGIN_SOURCE, question.folder / worker.QUESTION:
        digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


def count(entrant: Entrant, question: Question, cpu: str, blocks_to_show: int) -> Score:
    library = llama_cpp.arm_library(cpu) if entrant.is_peer else LIBRARY
    try:
        trace = guest_system.trace_module(entrant.command("count", library), cpu, question.folder)
    except emulator.GuestError as error:
        raise Failure(f"{entrant.label} does not run. {error}") from error
    cores = cycles.CORES[cpu]
    estimate = cycles.estimate(trace, cores)
    if blocks_to_show:
        print(estimate.costliest(blocks_to_show, cores[0]), file=sys.stderr)
    return Score(
        llama_cpp.REPOSITORY,
        entrant.name,
        cpu,
        digest_of(question),
        cosine=question.answer(entrant)["cosine"],
        instructions=trace.instructions,
        cycles={core.name: round(estimate.cycles(core)) for core in cores},
    )


def measure(
    entrants: Sequence[Entrant], question: Question, cpus: Sequence[str], keep: Path, show: int
) -> Board:
    """The peers' scores are kept in a file, and measured only if they are not there."""
    ledger = Ledger(keep)

    def score(entrant: Entrant, cpu: str) -> Score:
        if entrant.is_peer and (kept := ledger.scores(digest_of(question), cpu).get(entrant.name)):
            return kept
        ledger.add(new := count(entrant, question, cpu, show))
        print(new.as_json(), file=sys.stderr)
        return new

    return {entrant: [score(entrant, cpu) for cpu in cpus] for entrant in entrants}


def markdown(board: Board) -> str:
    by_core = {
        entrant: {core: total for score in scores for core, total in score.cycles.items()}
        for entrant, scores in board.items()
    }
    peers = [totals for entrant, totals in by_core.items() if entrant.is_peer]

    def cell(entrant: Entrant, core: str) -> str:
        own = by_core[entrant][core]
        if entrant.is_peer or not peers:
            return number(own / 1e6)
        return f"{number(own / 1e6)} ({own / min(totals[core] for totals in peers):.2f})"

    cores = list(next(iter(by_core.values())))
    rows = [[entrant.label, *(cell(entrant, core) for core in cores)] for entrant in board]
    title = "A prompt on Arm, in millions of cycles and as a share of the best peer's"
    return table(title, ["File", *cores], rows)
