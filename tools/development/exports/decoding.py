"""Takes an export through a prompt and some steps, in ONNX Runtime and in Pith."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnx

from development import driver
from development.comparison import relative_error
from development.data_sets import Array, Values, write_inputs
from development.exports.catalog import TINY
from development.reference import Reference

# They cross the windows, the blocks and the change of rotary tables that the catalog's models have.
RUN_LENGTHS = [5, 1, 1, 1, 1, 1, 6, 1, 1]
TOKENS = np.random.default_rng(0).integers(TINY["vocab_size"], size=(1, sum(RUN_LENGTHS)))


class Decoder:
    def __init__(self, source: Path) -> None:
        self.source = source
        self.graph = onnx.load(source, load_external_data=False).graph
        self.sizes = {
            port.name: [
                size.dim_param or size.dim_value for size in port.type.tensor_type.shape.dim
            ]
            for port in self.graph.input
        }
        self.past_of = {
            port.name: past
            for port in self.graph.output
            for past in (port.name.replace("present", word) for word in ("past", "past_key_values"))
            if past in self.sizes
        }
        # onnxruntime-genai gives its caches room, and has ONNX Runtime update them in place.
        self.has_room = any(node.op_type == "GroupQueryAttention" for node in self.graph.node)

    def first_states(self) -> dict[str, Array]:
        named = {
            "batch_size": 1,
            "kv_cache_dim": TINY["head_dim"],
            "past_sequence_length": TOKENS.size if self.has_room else 0,
            "past_sliding_length": 10,
        }
        return {
            name: np.zeros([named.get(size, size) for size in self.sizes[name]], np.float32)
            for name in self.past_of.values()
        }

    def feeds(self) -> Iterator[dict[str, Array]]:
        for length, end in zip(RUN_LENGTHS, np.cumsum(RUN_LENGTHS), strict=True):
            feed = {
                "input_ids": TOKENS[:, end - length : end],
                "attention_mask": np.ones((1, end), np.int64),
            }
            if sizes := self.sizes.get("position_ids"):
                feed["position_ids"] = np.tile(np.arange(end - length, end), (*sizes[:-2], 1, 1))
            yield feed

    def logits(self, run: Callable[[dict[str, Array]], Values]) -> Values:
        states, found = self.first_states(), {}
        for step, feed in enumerate(self.feeds()):
            answer = run(feed | states)
            states = {past: np.asarray(answer[present]) for present, past in self.past_of.items()}
            found[f"logits of run {step}"] = answer["logits"]
        return found

    def error(self, converted: Path) -> float:
        """Each runtime goes on from its own states."""
        reference = Reference(self.exact_source())
        caches = {
            present: past
            for present, past in self.past_of.items()
            if self.has_room and past.startswith("past_key_values")
        }

        def run(feed: dict[str, Array]) -> Values:
            with tempfile.TemporaryDirectory() as scratch:
                return driver.run(converted, write_inputs(Path(scratch), self.graph, feed))

        expected = self.logits(lambda feed: reference.run_in_place(feed, caches))
        return relative_error(self.logits(run), expected)

    def exact_source(self) -> bytes:
        """Without an accuracy_level, ONNX Runtime does not round its activations."""
        model = onnx.load(self.source)
        for attribute in (attribute for node in model.graph.node for attribute in node.attribute):
            if attribute.name == "accuracy_level":
                attribute.i = 0
        return bytes(model.SerializeToString())
