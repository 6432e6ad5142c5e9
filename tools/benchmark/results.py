"""What a benchmark found, and the comparisons that follow from it."""

import statistics
from dataclasses import dataclass, field

from benchmark.entrants import Figures

PITH = "pith"
NAMES = {PITH: "Pith", "ort": "ONNX Runtime", "mnn": "MNN", "ncnn": "ncnn", "litert": "LiteRT"}
# This is lenient, so that no peer loses by being left out.
PEER_TOLERANCE = 0.05
# A run that fits in memory which the process already had counts as one page.
LEAST_MIB = 1 / 256
# Weights that arrive this much faster than memory delivers come from a cache.
IN_CACHE = 1.1


@dataclass
class Entry:
    """One runtime with one model."""

    prepared: Figures
    # Each number of threads has the figures of its rounds.
    rounds: dict[int, list[Figures]] = field(default_factory=dict)

    @property
    def skip_reason(self) -> str | None:
        """Why it is not measured."""
        if "failed" in self.prepared:
            return str(self.prepared["failed"])
        return None if self.prepared["error"] <= PEER_TOLERANCE else "wrong answers"

    def figure(self, name: str, threads: int) -> float:
        """Takes the best of the rounds: whatever else the machine does only ever adds time."""
        if name in self.prepared:
            return float(self.prepared[name])
        addends = ["private_mb", "mapped_mb"] if name == "resident_mb" else [name]
        best = min(float(sum(each[key] for key in addends)) for each in self.rounds[threads])
        return max(best, LEAST_MIB) if name.endswith("_mb") else best


@dataclass
class Results:
    processor: str
    # One core's peak rates, in `gflops` and `gigabytes` a second.
    peak: Figures
    threads: list[int]
    # The keys are the model and then the runtime.
    models: dict[str, dict[str, Entry]] = field(default_factory=dict)

    def pith(self, model: str, figure: str, threads: int) -> float:
        return self.models[model][PITH].figure(figure, threads)

    def best_peer(self, model: str, figure: str, threads: int) -> float | None:
        entries = self.models[model].items()
        peers = [entry for name, entry in entries if name != PITH and not entry.skip_reason]
        return min((entry.figure(figure, threads) for entry in peers), default=None)

    def leads(self, figure: str, threads: int) -> dict[str, float]:
        """Divides the best peer's figure by Pith's, for each model that any peer runs."""
        return {
            model: best / self.pith(model, figure, threads)
            for model in self.models
            if (best := self.best_peer(model, figure, threads)) is not None
        }

    def mean_lead(self, figure: str, threads: int) -> float:
        """A steady run counts only if it is so long that the peers' call from Python does not."""
        leads = self.leads(figure, threads)
        long = [lead for model, lead in leads.items() if self.pith(model, figure, threads) >= 1]
        return statistics.geometric_mean(long if figure == "run_ms" and long else leads.values())

    def share_of_peak(self, model: str, threads: int) -> str:
        """Names arithmetic or memory, whichever Pith comes closer to. A run reads its weights."""
        if "multiply_adds" not in self.models[model][PITH].prepared:
            return ""  # Only Pith's own runtime counts them.
        core_seconds = threads * self.pith(model, "run_ms", threads) / 1e3
        flops = 2 * self.pith(model, "multiply_adds", threads) / core_seconds
        reading = self.pith(model, "mapped_mb", threads) * 2**20 / core_seconds
        share, limit = max(
            (flops / 1e9 / self.peak["gflops"], "arithmetic"),
            (reading / 1e9 / self.peak["gigabytes"], "memory"),
        )
        return f"{share:.0%} {limit}" if share < IN_CACHE else "in cache"
