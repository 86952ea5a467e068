"""Write the reference vectors that the tests compare the ONNX models with, as `transformers` computes them.

pip install torch transformers sentencepiece protobuf
python -m benchmarks.features.reference_vectors dinov2 siglip siglip2
"""

import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from transformers import AutoModel, AutoProcessor

from likelens.core.features.catalogue import FEATURE_SETS
from likelens.core.features.models import dinov2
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


def dinov2_vectors():
    model, processor = load(dinov2.WEIGHTS)
    model.set_attn_implementation("eager")  # The only kind that gives out its attention.
    for name, picture in reference_pictures().items():
        given = processor(
            images=dinov2.model_input(picture), do_resize=False, do_center_crop=False, return_tensors="pt"
        )
        for group, vector in dinov2_groups(model, given["pixel_values"]).items():
            yield f"{group}/{name}", vector


def siglip_vectors(weights):
    model, processor = load(weights)
    for name, picture in reference_pictures().items():
        given = processor(images=picture, resample=Image.Resampling.BICUBIC, return_tensors="pt")
        yield name, model.vision_model(given["pixel_values"]).pooler_output
    for name, sentence in REFERENCE_SENTENCES.items():
        text = " ".join(sentence.lower().split())
        given = processor(
            text=[text], padding="max_length", max_length=64, truncation=True, return_tensors="pt"
        )
        yield f"text/{name}", model.text_model(given["input_ids"]).pooler_output


@torch.inference_mode()
def main(models):
    vectors = dict(np.load(TARGET))
    for model in models:
        found = dinov2_vectors() if model == "dinov2" else siglip_vectors(FEATURE_SETS[model].source)
        vectors |= {f"{model}/{name}": vector[0].numpy().astype(np.float16) for name, vector in found}
    np.savez(TARGET, **vectors)


if __name__ == "__main__":
    main(sys.argv[1:])
