"""Exports tiny models with optimum."""

from pathlib import Path

import transformers
from optimum.exporters.onnx import main_export
from optimum.exporters.onnx.model_configs import MistralOnnxConfig

from development.exports.catalog import Export
from development.exports.random_model import export_all, save_random_model


def export(wanted: Export, checkpoint: Path, folder: Path) -> None:
    save_random_model(getattr(transformers, wanted.architecture), wanted.config, checkpoint)
    config = transformers.AutoConfig.from_pretrained(checkpoint)
    # optimum has no configuration for OLMoE, whose ports are Mistral's.
    ports = MistralOnnxConfig(config, "text-generation", use_past=True, use_past_in_inputs=True)
    main_export(
        str(checkpoint),
        folder,
        task="text-generation-with-past",
        custom_onnx_configs={"model": ports} if config.model_type == "olmoe" else None,
        do_validation=False,
    )


if __name__ == "__main__":
    export_all(export)
