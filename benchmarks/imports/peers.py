"""DINOv2-small as other tools run it: float32, at 224 pixels, with the model's own centre crop.

python -m benchmarks.imports.peers onnx|torch FOLDER

The peers only embed. They make no thumbnails and store nothing.
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from likelens.app.settings import Settings
from likelens.core.features.models import dinov2
from likelens.core.features.models.sessions import cached_session
from likelens.core.features.models.weights import read_weights

SIDE, RESIZED_SIDE = 224, 256
BATCH = 16


def centre_crop(path):
    with Image.open(path) as image:
        image.draft("RGB", (RESIZED_SIDE, RESIZED_SIDE))
        width, height = image.size
        kept = min(width, height) * SIDE / RESIZED_SIDE
        box = ((width - kept) / 2, (height - kept) / 2, (width + kept) / 2, (height + kept) / 2)
        return image.convert("RGB").resize((SIDE, SIDE), Image.Resampling.BICUBIC, box)


def with_onnx(paths):
    """Embed one picture per core, with likelens's fused graph, whose last block computes only the class token."""
    options = Settings().model_options()

    def build(_int8):
        import onnx

        from likelens.core.features.models import dinov2_graph

        weights, every_patch = read_weights(dinov2.WEIGHTS, options), np.ones((16, 16), bool)
        model = onnx.load_from_string(dinov2_graph.build(weights, every_patch, int8=False))
        class_token = model.graph.output[0].name
        return onnx.utils.Extractor(model).extract_model(["pixels"], [class_token]).SerializeToString()

    session = cached_session("benchmark-peer", build, options)

    def embed(path):
        return session.run(None, {"pixels": np.asarray(centre_crop(path))})[0].ravel()

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return np.array(list(pool.map(embed, paths)))


def with_torch(paths):
    import torch
    from transformers import AutoModel, AutoProcessor

    model, processor = (
        kind.from_pretrained(dinov2.WEIGHTS.repository, revision=dinov2.WEIGHTS.revision)
        for kind in (AutoModel, AutoProcessor)
    )
    found = []
    with ThreadPoolExecutor(os.cpu_count()) as pool, torch.inference_mode():
        for start in range(0, len(paths), BATCH):
            squares = list(pool.map(centre_crop, paths[start : start + BATCH]))
            given = processor(images=squares, do_resize=False, do_center_crop=False, return_tensors="pt")
            found.append(model(**given).pooler_output.numpy())
    return np.concatenate(found)


if __name__ == "__main__":
    peer, folder = sys.argv[1:]
    print(len({"onnx": with_onnx, "torch": with_torch}[peer](sorted(Path(folder).rglob("*.jpg")))))
