"""Pictures, texts and sounds to give the models."""

import numpy as np
import transformers
from skimage import color, data, transform

from development.data_sets import Array, Values

SENTENCES = [
    "The ferry left the harbour before the fog had lifted.",
    "Small models run on phones without sending any data to a server, which keeps private things "
    "private and lets an app work on a train, in a tunnel, or on a mountain with no signal at all.",
]


def photos(*names: str, size: tuple[int, int] = (224, 224)) -> Array:
    """Returns scikit-image's sample pictures as a normalized NCHW batch."""
    images = [getattr(data, name)() for name in names]
    images = [transform.resize(color.gray2rgb(i) if i.ndim == 2 else i, size) for i in images]
    batch = (np.stack(images) - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return np.ascontiguousarray(batch.transpose(0, 3, 1, 2), np.float32)


def tokens(repository: str, texts: list[str]) -> Values:
    tokenizer = transformers.AutoTokenizer.from_pretrained(repository)
    encoded = tokenizer(texts, return_tensors="np", padding=len(texts) > 1)
    return {name: ids.astype(np.int64) for name, ids in encoded.items()}


def voice(samples: int, rate: int) -> Array:
    """Returns a vowel whose pitch wanders."""
    time = np.arange(samples) / rate
    phase = 2 * np.pi * np.cumsum(140 + 30 * np.sin(2 * np.pi * 3 * time)) / rate
    harmonics = np.arange(1, 25)[:, None]
    gains = np.exp(-(((140 * harmonics - [700, 1200, 2600]) / 200) ** 2)).sum(1, keepdims=True)
    return np.asarray(0.1 * (gains * np.sin(harmonics * phase)).sum(0), np.float32)
