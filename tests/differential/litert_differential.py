"""Compares random graphs in LiteRT, with its default delegate and without, and in Pith's runtime.

Graphs whose NaNs, infinities or subnormals may reach a result are left out, since LiteRT's kernels
differ on those.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence

import support
from development.comparison import Mismatch
from development.driver import UNSUPPORTED, PithError
from development.litert import LiteRtError
from differential.differential import Trial, generate, joined

BATCH = 20


def compare(trials: Sequence[Trial]) -> None:
    model, feeds = joined(trials)
    answers = support.litert_outputs(model, [feeds])
    plain = support.outputs(model, feeds, ["--disable=all", "--math=exact"])
    for values in answers:
        for trial in trials:
            trial.check(values, plain)


def judge(seeds: Sequence[int], refusals: list[str]) -> list[str]:
    """Has a line for each graph that fails, found by halving the batch."""
    try:
        compare([generate(seed) for seed in seeds])
    except (Mismatch, PithError, LiteRtError) as error:
        line = f"seeds {seeds[0]} to {seeds[-1]}: {' '.join(str(error).split())[:300]}"
        refused = isinstance(error, PithError) and error.status == UNSUPPORTED
        if middle := len(seeds) // 2:
            lines = judge(seeds[:middle], refusals) + judge(seeds[middle:], refusals)
            return lines if lines or refused else [line]
        if not refused:
            return [line]
        refusals.append(line)
    return []


def judge_all(first: int, count: int) -> tuple[list[str], list[str]]:
    """The failures and the refusals."""
    seeds = [seed for seed in range(first, first + count) if seed % 4 != 0]
    refusals: list[str] = []
    batches = [seeds[start : start + BATCH] for start in range(0, len(seeds), BATCH)]
    return [line for batch in batches for line in judge(batch, refusals)], refusals


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int)
    arguments = parser.parse_args()
    failures, refusals = judge_all(arguments.first, arguments.count)
    print(*refusals, *failures, f"{len(failures)} fail, {len(refusals)} are refused", sep="\n")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
