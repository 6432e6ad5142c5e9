"""Estimates the cycles and cache misses of Pith and its peers on Arm cores, and prints tables.

A model is NAME/model.onnx with test_data_set_0/{input,output}_K.pb. Needs Debian and a build.
"""

import argparse
import sys
from pathlib import Path

from benchmark import manual
from benchmark.arm import entrants, tables
from benchmark.arm.cycles import CORES
from benchmark.arm.scores import (
    PEERS,
    PITH_ENTRANTS,
    USUAL_PEERS,
    Ledger,
    Score,
    digest_of,
    is_pith,
)
from benchmark.results import PITH
from benchmark.selection import parse_with_models
from development import platforms
from development.environment import CACHE


def entrant(text: str) -> str:
    if text not in PEERS and not is_pith(text):
        raise argparse.ArgumentTypeError(f"'{text}' is neither pith nor one of {', '.join(PEERS)}")
    return " ".join(text.split())


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/dev benchmark", description=__doc__)
    add = parser.add_argument
    add("--arm", action="store_true", required=True)
    add(
        "--entrants",
        nargs="*",
        type=entrant,
        metavar="NAME",
        help=f"measure only these: {', '.join(PEERS)}, or 'pith' with any flags for converting"
        f" (default: {', '.join(map(repr, PITH_ENTRANTS))} and the peers that are not kept yet)",
    )
    add("--cpu", choices=CORES, default="cortex-a76", help="the processor that qemu plays")
    add("--show", type=int, default=0, metavar="N", help="list each run's N costliest blocks")
    kept = CACHE / "arm" / "scores.jsonl"
    add("--keep", type=Path, default=kept, metavar="FILE", help=f"for the scores (default: {kept})")
    add("--publish", action="store_true", help="rewrite the manual's tables for Arm")
    options = parse_with_models(parser)
    if options.keep.is_dir():
        parser.error(f"{options.keep} is a folder, and --keep takes a file")
    return options


def compete(name: str, options: argparse.Namespace) -> dict[str, Score]:
    """Measures the chosen entrants on one model, and returns their scores with the kept ones."""
    model, ledger = options.zoo.resolve() / name, Ledger(options.keep)
    digest = digest_of(model)
    scores = ledger.scores(digest, options.cpu)
    usual = [*PITH_ENTRANTS, *(peer for peer in USUAL_PEERS if peer not in scores)]
    for each in usual if options.entrants is None else options.entrants:
        scores[each] = Score(name, each, options.cpu, digest)
        entrants.measure(scores[each], model, options.show)
        ledger.add(scores[each])
        print(scores[each].as_json(), file=sys.stderr)
    return scores


def publish(board: tables.Board, cpu: str) -> None:
    if unscored := [name for name, scores in board.items() if PITH not in scores]:
        sys.exit(f"No score of Pith's is kept for {unscored[0]}, so nothing was published.")
    manual.rewrite("scoreboard", tables.markdown(board, CORES[cpu], PITH_ENTRANTS))


def main() -> None:
    options = parse_arguments()
    ours = PITH_ENTRANTS if options.entrants is None else list(filter(is_pith, options.entrants))
    if ours:
        platforms.build("aarch64", "library")
    board = {name: compete(name, options) for name in options.models}
    print(tables.markdown(board, CORES[options.cpu], ours or PITH_ENTRANTS))
    for name, scores in board.items():
        if failed := [scores[each] for each in ours if scores[each].failed]:
            sys.exit(f"With '{failed[0].entrant}', {name} {failed[0].failed}.")
    if options.publish:
        publish(board, options.cpu)
