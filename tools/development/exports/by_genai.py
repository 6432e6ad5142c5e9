"""Exports tiny models for the CPU with onnxruntime-genai's builder."""

import importlib
import importlib.metadata
import sys
from pathlib import Path
from typing import Any

import onnx
import safetensors.torch
import tokenizers
import torch
import transformers

from development.exports.catalog import Export
from development.exports.random_model import export_all, save_random_model


class Phi3SmallConfig(transformers.LlamaConfig):  # type: ignore[misc]
    model_type = "phi3small"


class Phi3SmallForCausalLM(transformers.LlamaForCausalLM):  # type: ignore[misc]
    """Has the weights that the builder reads. The true class is no part of transformers."""

    config_class = Phi3SmallConfig

    def __init__(self, config: Any) -> None:
        activation, config.hidden_act = config.hidden_act, "gelu"
        super().__init__(config)
        config.hidden_act = activation
        width = config.hidden_size
        packed = width + 2 * config.num_key_value_heads * config.head_dim
        self.model.norm = torch.nn.LayerNorm(width)
        for layer in self.model.layers:
            layer.input_layernorm = torch.nn.LayerNorm(width)
            layer.post_attention_layernorm = torch.nn.LayerNorm(width)
            layer.self_attn.query_key_value = torch.nn.Linear(width, packed)
            layer.mlp.up_proj = torch.nn.Linear(width, 2 * config.intermediate_size)
            layer.mlp.down_proj = torch.nn.Linear(config.intermediate_size, width)
            del layer.mlp.gate_proj


def add_mxfp4_experts(checkpoint: Path) -> None:
    """The builder quantizes gpt-oss's experts from the 4-bit floats that OpenAI ships."""
    tensors = safetensors.torch.load_file(checkpoint / "model.safetensors")
    for name in [name for name in tensors if ".experts." in name and name.endswith("_proj")]:
        experts, columns, rows = tensors[name].shape
        blocks = (experts, rows, columns // 32)
        tensors[f"{name}_blocks"] = torch.randint(256, (*blocks, 16), dtype=torch.uint8)
        tensors[f"{name}_scales"] = torch.randint(121, 124, blocks, dtype=torch.uint8)
    safetensors.torch.save_file(tensors, checkpoint / "model.safetensors", {"format": "pt"})


def flatten_rope(config: Any) -> None:
    """The builder reads Gemma 3's two bases where transformers 4 kept them."""
    config.rope_local_base_freq = config.rope_parameters["sliding_attention"]["rope_theta"]
    config.rope_parameters = config.rope_parameters["full_attention"]


def replace_geglu(path: Path) -> None:
    """Gemma 4's experts have it, and ONNX Runtime 1.32 would not load them on the CPU."""
    model = onnx.load(path, load_external_data=False)
    for attribute in (attribute for node in model.graph.node for attribute in node.attribute):
        if attribute.s == b"geglu":
            attribute.s = b"swiglu"
    onnx.save(model, path)


def import_builder() -> Any:
    """It imports its neighbours by their bare names."""
    package = importlib.metadata.distribution("onnxruntime-genai")
    sys.path.insert(0, str(package.locate_file("onnxruntime_genai/models")))
    return importlib.import_module("builder")


def export(wanted: Export, checkpoint: Path, folder: Path) -> None:
    is_ours = wanted.architecture == Phi3SmallForCausalLM.__name__
    architecture = Phi3SmallForCausalLM if is_ours else getattr(transformers, wanted.architecture)
    save_random_model(architecture, wanted.config, checkpoint)
    if wanted.architecture == "GptOssForCausalLM":
        add_mxfp4_experts(checkpoint)
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({"?": 0}, unk_token="?"))
    transformers.PreTrainedTokenizerFast(tokenizer_object=words).save_pretrained(checkpoint)

    builder = import_builder()
    place = (None, str(checkpoint), str(folder), wanted.precision, "cpu", str(checkpoint / "cache"))
    options = builder.parse_extra_options(*place, ["hf_token=false", *wanted.options])
    if wanted.architecture == "Gemma3ForCausalLM":
        flatten_rope(options["hf_details"]["hf_config"])
    builder.create_model(*place, **options)
    replace_geglu(folder / "model.onnx")


if __name__ == "__main__":
    transformers.AutoConfig.register(Phi3SmallConfig.model_type, Phi3SmallConfig)
    transformers.AutoModelForCausalLM.register(Phi3SmallConfig, Phi3SmallForCausalLM)
    export_all(export)
