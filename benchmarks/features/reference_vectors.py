"""Write the reference vectors that the tests compare the ONNX models with, as `transformers` computes them.

pip install torch transformers sentencepiece protobuf
python -m benchmarks.features.reference_vectors
"""

from pathlib import Path

import numpy as np
import torch
from transformers import AutoModel, AutoProcessor

from likelens.core.features.models import dinov2, siglip
from tests.support.drawings import REFERENCE_SENTENCES, reference_pictures

TARGET = Path(__file__).parents[2] / "tests/support/reference_vectors.npz"


def load(weights):
    return (
        kind.from_pretrained(weights.repository, revision=weights.revision)
        for kind in (AutoModel, AutoProcessor)
    )


def dinov2_groups(model, pixels):
    """Compute the feature groups with the model's own layers, on the patches that likelens keeps."""
    after = [model.embeddings(pixels)[:, [0, *(1 + np.flatnonzero(dinov2.kept_patches()))]]]
    for layer in model.encoder.layer:
        after.append(layer(after[-1]))
    last = model.encoder.layer[-1]
    _, attention = last.attention(last.norm1(after[-2]))
    to_patches = attention[0, :, 0, 1:]
    shares = (to_patches / to_patches.sum(dim=1, keepdim=True)).mean(dim=0)
    return {
        "embedding": model.layernorm(after[12])[:, 0],
        "pattern": (shares @ torch.nn.functional.layer_norm(after[8][:, 1:], (384,)))[:, :192],
        "style": model.layernorm(after[9])[:, 0, :192],
    }


@torch.inference_mode()
def main():
    pictures, vectors = reference_pictures(), {}

    model, processor = load(dinov2.WEIGHTS)
    model.set_attn_implementation("eager")  # The only kind that gives out its attention.
    for name, picture in pictures.items():
        given = processor(
            images=dinov2.model_input(picture), do_resize=False, do_center_crop=False, return_tensors="pt"
        )
        groups = dinov2_groups(model, given["pixel_values"])
        vectors |= {f"dinov2/{group}/{name}": vector for group, vector in groups.items()}

    model, processor = load(siglip.SIGLIP.weights)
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
