"""The scores as Markdown: Pith beside each model's best peer of the same precision."""

import statistics
import string
from collections.abc import Callable, Iterable, Mapping, Sequence

from benchmark.arm.cycles import Core
from benchmark.arm.scores import CALIBRATED_PEERS, FLOAT32_PEERS, HALF_FLOAT_PEERS, Score
from benchmark.results import NAMES
from benchmark.tables import number, table, times

# The keys are the model and then the entrant.
Board = Mapping[str, Mapping[str, Score]]

# This is lenient, so that no peer loses by being left out.
LEAST_COSINE = 0.9


def in_half_floats(entrant: str) -> bool:
    return "--activations f16" in entrant.replace("=", " ")


def league_of(entrant: str) -> tuple[str, tuple[str, ...]]:
    """Returns the name of the entrant's precision, and the peers that have it."""
    if in_half_floats(entrant):
        return "Half floats", HALF_FLOAT_PEERS
    if "--activations int8" in entrant.replace("=", " ") and "--samples" in entrant:
        return "Calibrated 8 bits", CALIBRATED_PEERS
    return "Float32", FLOAT32_PEERS


def best_peer(scores: Mapping[str, Score], entrant: str, core: Core) -> Score | None:
    peers = [scores[name] for name in league_of(entrant)[1] if name in scores]
    right = [peer for peer in peers if not peer.failed and peer.cosine >= LEAST_COSINE]
    return min(right, key=lambda peer: peer.cycles[core.name], default=None)


def lead(scores: Mapping[str, Score], entrant: str, core: Core) -> float | None:
    ours, peer = scores[entrant], best_peer(scores, entrant, core)
    return None if ours.failed or peer is None else peer.cycles[core.name] / ours.cycles[core.name]


def millions(count: int) -> str:
    return number(count / 1e6)


def cells(scores: Mapping[str, Score], entrant: str, cores: Sequence[Core]) -> list[str]:
    """Misses and errors are beside those of the first core's best peer."""
    ours = scores[entrant]
    if ours.failed:
        return [ours.failed]
    peers = [best_peer(scores, entrant, core) for core in cores]
    names = dict.fromkeys(NAMES[peer.entrant.rstrip(string.digits)] for peer in peers if peer)
    row = [", ".join(names) or "none"]
    for core, peer in zip(cores, peers, strict=True):
        cycles = " / ".join(millions(each.cycles[core.name]) for each in (ours, peer) if each)
        row += [cycles, times(lead(scores, entrant, core))]
    figures: list[Callable[[Score], str]] = [
        lambda score: millions(score.l1_misses),
        lambda score: millions(score.l2_misses[cores[0].name]),
        lambda score: f"{score.error:.1e}",
    ]
    if in_half_floats(entrant):
        figures.append(lambda score: f"{score.cosine:.5f}")
    return row + [" / ".join(show(each) for each in (ours, peers[0]) if each) for show in figures]


def mean_lead(board: Board, entrant: str, core: Core) -> str:
    leads = [each for scores in board.values() if (each := lead(scores, entrant, core))]
    return f"**{times(statistics.geometric_mean(leads))}**" if leads else ""


def comparison(board: Board, entrant: str, cores: Sequence[Core]) -> str:
    header, means = ["Model", "Best peer"], ["Geometric mean", ""]
    for core in cores:
        header += [f"{core.name} cycles", "Lead"]
        means += ["", mean_lead(board, entrant, core)]
    header += ["L1 misses", f"L2 misses, {cores[0].name}", "Error"]
    if in_half_floats(entrant):
        header.append("Centred cosine")
    rows = [[f"`{model}`", *cells(scores, entrant, cores)] for model, scores in board.items()]
    precision = league_of(entrant)[0]
    flags = entrant.partition(" ")[2]
    title = f"{precision} with `{flags}`" if flags else precision
    return table(
        f"{title}, estimated in millions: Pith / the best peer",
        header,
        (row + [""] * (len(header) - len(row)) for row in [*rows, means]),
    )


def markdown(board: Board, cores: Sequence[Core], entrants: Iterable[str]) -> str:
    """Gives a table for each of these entrants of Pith's, with the models that it has scores on."""
    tables = []
    for entrant in entrants:
        if entered := {model: scores for model, scores in board.items() if entrant in scores}:
            tables.append(comparison(entered, entrant, cores))
    return "\n".join(tables)
