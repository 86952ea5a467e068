"""SigLIP, which embeds images and texts in one space, followed by colour and texture features."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from PIL import Image

from likelens.core.arrays import Vector
from likelens.core.errors import BadInput
from likelens.core.features import classic
from likelens.core.features.extractor import Extractor, ModelOptions
from likelens.core.features.models.sessions import cached_session
from likelens.core.features.models.weights import HubFile, locate, read_weights
from likelens.core.layout import EMBEDDING, Group, Layout

WEIGHTS = HubFile(
    "siglip",
    "google/siglip-base-patch16-224",
    "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    "model.safetensors",
    "2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8",
)
TOKENIZER = replace(
    WEIGHTS, file="tokenizer.json", sha256="c6e405cb7c670d56636a9402c81023a55bc6c3c53d89cf02b92f5c5005bfe920"
)
LAYOUT = Layout("siglip/1", (Group(EMBEDDING, 768, normalise=True), *classic.auxiliary_groups(0.025)))
_INPUT_SIDE = 224
_TEXT_LENGTH = 64
_END = 1
"""The token that ends a text and pads it."""


def open_extractor(options: ModelOptions) -> Extractor:
    """Open the image tower, downloading and building it on first use."""

    def build(int8: bool) -> bytes:
        from likelens.core.features.models.siglip_graph import build_image_tower

        locate(TOKENIZER, options)  # Fetched now, so that the first text search needs no network.
        return build_image_tower(read_weights(WEIGHTS, options, "vision_model."), _INPUT_SIDE, int8)

    session = cached_session("siglip-image-1", build, options)

    def extract(pixels: Image.Image) -> Vector:
        square = pixels.resize((_INPUT_SIDE, _INPUT_SIDE), Image.Resampling.BICUBIC)
        (embedding,) = session.run(None, {"pixels": np.asarray(square)})
        return classic.assemble(LAYOUT, {EMBEDDING: embedding, **classic.describe(pixels)})

    return Extractor(LAYOUT, classic.SIDE, extract)


def open_text_encoder(options: ModelOptions) -> Callable[[str], Vector]:
    """Open the text tower. It reads a text's first 63 tokens, ignoring case and punctuation."""
    from tokenizers import Tokenizer

    def build(int8: bool) -> bytes:
        from likelens.core.features.models.siglip_graph import build_text_tower

        return build_text_tower(read_weights(WEIGHTS, options, "text_model."), _TEXT_LENGTH, int8)

    session = cached_session("siglip-text-1", build, options)
    tokenizer = Tokenizer.from_file(str(locate(TOKENIZER, options))).compile()

    def encode(text: str) -> Vector:
        whole_characters = text.encode(errors="ignore").decode()
        tokens = tokenizer.encode(whole_characters, add_special_tokens=False).ids[: _TEXT_LENGTH - 1]
        if not len(tokens):
            raise BadInput(f"The text {text[:50]!r} has no words. Describe what to look for.")
        padded = np.full((1, _TEXT_LENGTH), _END, np.int64)
        padded[0, : len(tokens)] = tokens
        return np.ravel(session.run(None, {"words": padded})[0])

    return encode
