"""Exports torchvision's detectors with seeded weights. It runs in the exporters' environment."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from skimage import data, transform
from torchvision.models import detection
from torchvision.models.resnet import Bottleneck

UNTRAINED = {"weights": None, "weights_backbone": None}
# Each has the thresholds of score at which it finds very many things, some, and none.
DETECTORS: dict[str, tuple[Callable[[float], Any], dict[str, float]]] = {
    "ssdlite": (
        lambda least: detection.ssdlite320_mobilenet_v3_large(score_thresh=least, **UNTRAINED),
        {"crowded": 0.001, "some": 0.04, "none": 0.999},
    ),
    "faster-rcnn": (
        lambda least: detection.fasterrcnn_mobilenet_v3_large_320_fpn(
            box_score_thresh=least, **UNTRAINED
        ),
        {"some": 0.013, "none": 0.999},
    ),
    "mask-rcnn": (
        lambda least: detection.maskrcnn_resnet50_fpn(
            min_size=192,
            max_size=256,
            num_classes=5,
            rpn_post_nms_top_n_test=100,
            box_detections_per_img=10,
            box_score_thresh=least,
            **UNTRAINED,
        ),
        {"some": 0.05, "none": 0.999},
    ),
}


def calibrate_norms(network: Any, pictures: Any) -> None:
    """Without statistics, an untrained network's features vanish and all its scores tie. And with
    residual branches at full strength, it would magnify rounding a thousand times."""
    for layer in network.modules():
        if isinstance(layer, Bottleneck):
            torch.nn.init.constant_(layer.bn3.weight, 0.1)
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
            layer.train()
    with torch.no_grad():
        network(list(pictures))
    network.eval()


def main(folder: Path) -> None:
    photos = [transform.resize(photo, (320, 320)) for photo in (data.astronaut(), data.coffee())]
    pictures = torch.tensor(np.stack(photos)).permute(0, 3, 1, 2).float().contiguous()
    for name, (build, thresholds) in DETECTORS.items():
        for finds, least in thresholds.items():
            path = folder / f"{name}-{finds}.onnx"
            if path.exists():
                continue
            torch.manual_seed(0)
            network = build(least).eval()
            calibrate_norms(network, pictures)
            torch.onnx.export(network, (pictures[:1],), path, dynamo=False, input_names=["images"])
    np.save(folder / "picture.npy", pictures[:1].numpy())


main(Path(sys.argv[1]))
