"""What the exporters' processes share: a checkpoint of random weights, and their loop."""

import contextlib
import copy
import logging
import sys
import tempfile
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from development.exports.catalog import EXPORTS, Config, Export


def save_random_model(architecture: Any, config: Config, checkpoint: Path) -> None:
    torch.manual_seed(0)
    model = architecture(architecture.config_class(**copy.deepcopy(config)))
    # Training starts from zeros and ones in biases and norms, which would hide a fault in them.
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.1 * torch.randn_like(parameter)
    model.save_pretrained(checkpoint)


def export_all(export: Callable[[Export, Path, Path], None]) -> None:
    """Takes a folder and names from the command line. Each model's folder gets its log."""
    logging.disable(logging.WARNING)
    for name in sys.argv[2:]:
        folder = Path(sys.argv[1], name)
        folder.mkdir(parents=True, exist_ok=True)
        with (
            tempfile.TemporaryDirectory() as checkpoint,
            open(folder / "export.log", "w") as log,
            contextlib.redirect_stdout(log),
            contextlib.redirect_stderr(log),
        ):
            try:
                export(EXPORTS[name], Path(checkpoint), folder)
            except Exception:
                traceback.print_exc()
