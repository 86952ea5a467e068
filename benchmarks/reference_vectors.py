"""Writes the vectors that the tests hold the ONNX models to, as `transformers` computes them.

pip install torch transformers sentencepiece protobuf
python -m benchmarks.reference_vectors
"""

from pathlib import Path

import numpy as np
import torch
from transformers import AutoModel, AutoProcessor

from likelens.core.features import dinov2, siglip
from tests.core.pictures import REFERENCE_SENTENCES, reference_pictures

TARGET = Path(__file__).parents[1] / "tests/core/reference_vectors.npz"


def load(weights):
    return (
        kind.from_pretrained(weights.repository, revision=weights.revision)
        for kind in (AutoModel, AutoProcessor)
    )


@torch.inference_mode()
def main():
    pictures, vectors = reference_pictures(), {}

    model, processor = load(dinov2.WEIGHTS)
    for name, picture in pictures.items():
        given = processor(
            images=dinov2.view(picture), do_resize=False, do_center_crop=False, return_tensors="pt"
        )
        vectors[f"dinov2/{name}"] = model(**given).pooler_output

    model, processor = load(siglip.WEIGHTS)
    for name, picture in pictures.items():
        vectors[f"siglip/{name}"] = model.vision_model(
            **processor(images=picture, return_tensors="pt")
        ).pooler_output
    for name, sentence in REFERENCE_SENTENCES.items():
        given = processor(text=[sentence], padding="max_length", truncation=True, return_tensors="pt")
        vectors[f"text/{name}"] = model.text_model(given["input_ids"]).pooler_output

    np.savez(TARGET, **{name: vector[0].numpy().astype(np.float16) for name, vector in vectors.items()})


if __name__ == "__main__":
    main()
