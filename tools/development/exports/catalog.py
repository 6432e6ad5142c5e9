"""The tiny language models, by the names of their folders."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

Config = dict[str, Any]


@dataclass(frozen=True)
class Export:
    """`architecture` is a class of transformers, and `options` are for genai's builder."""

    exporter: str
    architecture: str
    config: Config
    precision: str = "fp32"
    options: Sequence[str] = ()


TINY: Config = {
    "vocab_size": 256, "hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2,
    "num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 16,
    "max_position_embeddings": 512, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2,
}  # fmt: skip
WINDOW: Config = TINY | {"sliding_window": 8}
ALTERNATING: Config = WINDOW | {"layer_types": ["sliding_attention", "full_attention"]}
LOCAL_EXPERTS: Config = {"num_local_experts": 8, "num_experts_per_tok": 2}
EXPERTS: Config = {"num_experts": 8, "num_experts_per_tok": 2, "moe_intermediate_size": 32}
SHARED_EXPERT: Config = EXPERTS | {"shared_expert_intermediate_size": 32}
CONVOLVING: Config = TINY | {"layer_types": ["conv", "full_attention"]}
LONG_ROPE: Config = {
    "original_max_position_embeddings": 8,
    "rope_scaling": {"type": "longrope", "short_factor": [1.0] * 8, "long_factor": [2.0] * 8},
}
SECTIONS: Config = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [4, 2, 2]}
LINEAR: Config = TINY | {
    "layer_types": ["linear_attention", "full_attention"],
    "linear_key_head_dim": 16, "linear_value_head_dim": 16,
    "linear_num_key_heads": 2, "linear_num_value_heads": 4,
    "rope_parameters": SECTIONS | {"mrope_section": [2, 1, 1]}, "partial_rotary_factor": 0.5,
}  # fmt: skip
BLOCK_SPARSE: Config = TINY | {
    "original_max_position_embeddings": 512, "hidden_act": "gegelu", "gegelu_limit": 20.0,
    "mup_embedding_multiplier": 2.0, "mup_width_multiplier": 2.0, "mup_use_scaling": False,
    "dense_attention_every_n_layers": 2, "blocksparse_block_size": 4,
    "blocksparse_num_local_blocks": 1, "blocksparse_vert_stride": 4,
}  # fmt: skip
GEMMA4: Config = ALTERNATING | {
    "enable_moe_block": True, "num_experts": 8, "top_k_experts": 2, "moe_intermediate_size": 32,
    "global_head_dim": 32, "num_global_key_value_heads": 1, "attention_k_eq_v": True,
    "hidden_size_per_layer_input": 0, "final_logit_softcapping": 30.0,
}  # fmt: skip


def with_vision(text: Config) -> Config:
    """The builder exports only the decoder of such a model."""
    vision = {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2}
    return {"text_config": text, "vision_config": vision | {"out_hidden_size": 64}}


BY_GENAI = {
    "gemma2": ("Gemma2ForCausalLM", ALTERNATING),
    "gemma3": ("Gemma3ForCausalLM", ALTERNATING),
    "gemma4-moe": ("Gemma4ForConditionalGeneration", {"text_config": GEMMA4}),
    "gpt-oss": ("GptOssForCausalLM", ALTERNATING | LOCAL_EXPERTS | {"swiglu_limit": 1.0}),
    "granite": ("GraniteForCausalLM", TINY | {"residual_multiplier": 0.5, "logits_scaling": 2.0}),
    "lfm2": ("Lfm2ForCausalLM", CONVOLVING),
    "lfm2-moe": ("Lfm2MoeForCausalLM", CONVOLVING | EXPERTS | {"num_dense_layers": 1}),
    "llama": ("LlamaForCausalLM", TINY | {"tie_word_embeddings": True}),
    "mistral": ("MistralForCausalLM", WINDOW),
    "phi2": ("PhiForCausalLM", TINY | {"partial_rotary_factor": 1.0}),
    "phi3": ("Phi3ForCausalLM", TINY | LONG_ROPE),
    "phi3-small": ("Phi3SmallForCausalLM", BLOCK_SPARSE),
    "qwen2": ("Qwen2ForCausalLM", TINY),
    "qwen3": ("Qwen3ForCausalLM", TINY),
    "qwen3-vl": (
        "Qwen3VLForConditionalGeneration", with_vision(TINY | {"rope_parameters": SECTIONS})
    ),
    "qwen3.5": ("Qwen3_5ForConditionalGeneration", with_vision(LINEAR)),
    "qwen3.5-moe": ("Qwen3_5MoeForConditionalGeneration", with_vision(LINEAR | SHARED_EXPERT)),
}  # fmt: skip

# Each is a model above, a precision and options.
GENAI_VARIANTS = {
    "gpt-oss-int8": ("gpt-oss", "int4", ["moe_quant_type=int8"]),
    "gpt-oss-rows": ("gpt-oss", "int4", ["qmoe_block_size=0"]),
    "qwen3-int8": ("qwen3", "int8", []),
    "qwen3-asymmetric": ("qwen3", "int4", ["is_symmetric=false"]),
    "llama-k-quant": ("llama", "int4", ["algo_config=k_quant_mixed"]),
    "llama-last": ("llama", "int4", ["prune_lm_head=true"]),
    "llama-qdq": ("llama", "int4", ["use_qdq=true", "shared_embeddings=false"]),
}

BY_OPTIMUM = {
    "gemma2": ("Gemma2ForCausalLM", ALTERNATING),
    "gemma3": ("Gemma3ForCausalLM", ALTERNATING),
    "gpt-oss": ("GptOssForCausalLM", ALTERNATING | LOCAL_EXPERTS),
    "granite": ("GraniteForCausalLM", TINY),
    "mistral": ("MistralForCausalLM", WINDOW),
    "olmo2": ("Olmo2ForCausalLM", TINY),
    "phi3": ("Phi3ForCausalLM", TINY),
    "qwen3-moe": ("Qwen3MoeForCausalLM", TINY | EXPERTS),
    "olmoe": ("OlmoeForCausalLM", TINY | EXPERTS),
}

EXPORTS = {
    f"genai-{name}-{precision}": Export("genai", *model, precision)
    for name, model in BY_GENAI.items()
    for precision in ("fp32", "int4")
}
EXPORTS |= {
    f"genai-{name}": Export("genai", *BY_GENAI[model], precision, options)
    for name, (model, precision, options) in GENAI_VARIANTS.items()
}
EXPORTS |= {f"optimum-{name}": Export("optimum", *model) for name, model in BY_OPTIMUM.items()}
