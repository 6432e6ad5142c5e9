"""Runs SmolLM2 in Pith and in llama.cpp, in alternation on one thread, and prints a table."""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmark.arm.cycles import CORES
from benchmark.arm.scores import is_pith
from benchmark.entrants import Failure
from benchmark.language import emulated, native
from benchmark.language.entrants import PEERS, Question, enter
from development import commands, driver, platforms
from development.environment import CACHE

USUAL_ENTRANT = "pith --tokens-only --last-position --weights int8 --activations int8"
# The others take a quarter more cycles at least, and some take minutes to emulate.
ARM_PEERS = ["Q4_0+flash"]
NATIVE_TOKENS, EMULATED_TOKENS = 500, 64


def entrant(text: str) -> str:
    if not (Path(text).is_file() if text.endswith(".pith") else is_pith(text)):
        raise argparse.ArgumentTypeError(f"'{text}' is neither a .pith file nor pith with flags")
    return text


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/dev benchmark-language", description=__doc__)
    add = parser.add_argument
    add("zoo", type=Path, help="has smollm2, as for the benchmark")
    add(
        "entrants",
        nargs="*",
        type=entrant,
        default=[USUAL_ENTRANT],
        help=f"a .pith file with state, or 'pith' with flags (default: '{USUAL_ENTRANT}')",
    )
    add("--peers", nargs="*", choices=PEERS, help=f"default: all, or on Arm {' '.join(ARM_PEERS)}")
    add("--tokens", type=int, help=f"of the prompt ({NATIVE_TOKENS}, or on Arm {EMULATED_TOKENS})")
    add("--rounds", type=int, default=3, help="turns that each entrant gets (default: 3)")
    add("--context", type=int, default=2000, help="tokens at which memory is measured, or 0")
    add = parser.add_argument_group("Arm").add_argument
    add("--arm", action="store_true", help="estimate the prompt's cycles on Arm's cores instead")
    add("--cpu", nargs="+", choices=CORES, default=list(CORES), help="what qemu plays (all)")
    add("--show", type=int, default=0, metavar="N", help="list each run's N costliest blocks")
    kept = CACHE / "arm" / "scores.jsonl"
    add("--keep", type=Path, default=kept, metavar="FILE", help=f"for the scores (default: {kept})")
    options = parser.parse_intermixed_args()
    options.source = options.zoo / "smollm2" / "model.onnx"
    if not options.source.exists():
        parser.error(f"{options.zoo} has no smollm2/model.onnx")
    if options.peers is None:
        options.peers = ARM_PEERS if options.arm else PEERS
    if options.tokens is None:
        options.tokens = EMULATED_TOKENS if options.arm else NATIVE_TOKENS
    if min(options.tokens, options.rounds) < 1:
        parser.error("--tokens and --rounds must be at least 1")
    if options.context != 0 and options.context <= native.STEPS:
        parser.error(f"--context must be 0, or more than the {native.STEPS} steps")
    return options


def compete(options: argparse.Namespace, work: Path) -> str:
    names = [*options.entrants, *options.peers]
    entrants = [enter(name, options.source, work / f"{i}.pith") for i, name in enumerate(names)]
    if options.arm:
        platforms.build("aarch64", "library")
        prompt = Question(options.source, work / "counted", options.tokens)
        board = emulated.measure(entrants, prompt, options.cpu, options.keep, options.show)
        return emulated.markdown(board)
    commands.build("pith_for_python")
    timed = Question(options.source, work / "timed", options.tokens, native.STEPS)
    held = None
    if options.context:
        held = Question(options.source, work / "held", options.context - native.STEPS, native.STEPS)
    return native.markdown(native.measure(entrants, timed, held, options.rounds))


def main() -> None:
    options = parse_arguments()
    with tempfile.TemporaryDirectory() as scratch:
        try:
            print(compete(options, Path(scratch)))
        except (Failure, driver.PithError) as error:
            sys.exit(str(error))


if __name__ == "__main__":
    main()
