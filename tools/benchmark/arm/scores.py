"""One entrant's figures on one model, and the file that keeps them between measurements."""

import dataclasses
import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path

from benchmark.arm.emulator import PLUGIN_SOURCE
from benchmark.entrants import peer_requirements
from benchmark.results import PITH
from development.data_sets import data_sets

PITH_ENTRANTS = [PITH, f"{PITH} --activations f16"]
FLOAT32_PEERS = ("ort", "mnn", "ncnn", "litert")
HALF_FLOAT_PEERS = ("mnn16", "ncnn16")
CALIBRATED_PEERS = ("litert8",)
USUAL_PEERS = (*FLOAT32_PEERS, *HALF_FLOAT_PEERS)
PEERS = (*USUAL_PEERS, *CALIBRATED_PEERS)
# In an entrant's flags, this word stands for the model's folder.
MODEL = "MODEL"
CALIBRATION = f"--weights int8 --activations int8 --samples {MODEL}"


def is_pith(entrant: str) -> bool:
    return entrant.split()[:1] == [PITH]


@dataclass
class Score:
    model: str
    # A peer, or "pith" with the flags of its conversion.
    entrant: str
    # The processor that qemu played.
    cpu: str
    # A score holds for as long as this is the `digest_of` its model.
    digest: str
    # Why there are no figures.
    failed: str | None = None
    error: float = 0
    cosine: float = 0
    instructions: int = 0
    # This and `l2_misses` are by the core's name.
    cycles: dict[str, int] = field(default_factory=dict)
    l1_misses: int = 0
    l2_misses: dict[str, int] = field(default_factory=dict)

    def as_json(self) -> str:
        return json.dumps(dataclasses.asdict(self))


def digest_of(model: Path) -> str:
    """Covers the model, its first data set, the peers' versions and qemu's plugin."""
    digest = hashlib.sha256(" ".join(peer_requirements()).encode())
    for path in (
        PLUGIN_SOURCE,
        *sorted([*model.glob("model.onnx*"), *data_sets(model)[0].iterdir()]),
    ):
        with open(path, "rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:12]


class Ledger:
    """A file with a line of JSON for each measurement. An entrant's last one counts."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def add(self, score: Score) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with open(self.path, "a") as file:
            print(score.as_json(), file=file)

    def scores(self, digest: str, cpu: str) -> dict[str, Score]:
        """Returns those of one model, by the entrant."""
        lines = self.path.read_text().splitlines() if self.path.exists() else []
        scores = (Score(**json.loads(line)) for line in lines)
        return {s.entrant: s for s in scores if (s.digest, s.cpu) == (digest, cpu)}
