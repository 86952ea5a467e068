"""SigLIP's text tower: its tokenizers, its table of token embeddings, and the encoder that joins them."""

import string
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import numpy as np
from safetensors import safe_open

from likelens.core.arrays import Vector
from likelens.core.errors import BadInput
from likelens.core.features.extractor import ModelOptions
from likelens.core.features.models.sessions import cached_file, cached_session
from likelens.core.features.models.siglip import SIGLIP, Model
from likelens.core.features.models.weights import locate, read_weights
from likelens.core.words import TextEncoder

_LENGTH = 64
_END = 1
_TABLE = "text_model.embeddings.token_embedding.weight"
_TABLE_BLOCK_ROWS = 8000


def open_text_encoder(model: Model, options: ModelOptions) -> TextEncoder:
    """Open the text tower. It reads a text's first 63 tokens, ignoring case."""

    def build(int8: bool) -> bytes:
        from likelens.core.features.models.siglip_graph import build_text_tower

        weights = read_weights(model.weights, options, "text_model.", without=_TABLE)
        return build_text_tower(weights, _LENGTH, int8)

    session = cached_session(f"{model.name}-text-2", build, options)
    # The table is mapped and not loaded: SigLIP 2's has 256,000 rows, of which a text reads a few.
    stored = cached_file(
        f"{model.name}-tokens-1.npy", lambda path: _write_table(locate(model.weights, options), path), options
    )
    table = np.load(stored, mmap_mode="r")
    tokenize, padding = open_tokenizer(model, options)

    @lru_cache(256)  # each page of a search asks again for the words that it steers away from
    def encode(text: str) -> Vector:
        words = " ".join(text.encode(errors="ignore").decode().lower().split())
        tokens = tokenize(words)[: _LENGTH - 1]
        if not tokens or not words.strip(string.punctuation + " "):
            raise BadInput(f"The text {text[:50]!r} has no words. Describe what to look for.")
        padded = [*tokens, _END, *[padding] * _LENGTH][:_LENGTH]
        return np.ravel(session.run(None, {"tokens": table[padded].astype(np.float32)[None]})[0])

    return TextEncoder(encode, model.midpoint)


def open_tokenizer(model: Model, options: ModelOptions) -> tuple[Callable[[str], list[int]], int]:
    """Return the function from a text to its tokens, and the token that pads them."""
    path = locate(model.tokenizer, options)
    if model is SIGLIP:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(str(path)).compile()
        return lambda text: list(tokenizer.encode(text, add_special_tokens=False).ids), _END
    # The same vocabulary as tokenizer.json would take 330 MB in `tokenizers`.
    from sentencepiece import SentencePieceProcessor

    pieces = SentencePieceProcessor(model_proto=path.read_bytes())
    return pieces.encode, pieces.pad_id()


def _write_table(weights: Path, target: Path) -> None:
    """Copy the token embeddings to a float16 .npy file, a block of rows at a time."""
    with safe_open(weights, "numpy") as file:
        shape = tuple(file.get_slice(_TABLE).get_shape())
    with target.open("wb") as table:
        np.lib.format.write_array_header_1_0(table, {"descr": "<f2", "fortran_order": False, "shape": shape})
        for start in range(0, shape[0], _TABLE_BLOCK_ROWS):
            with safe_open(weights, "numpy") as file:  # Closing it releases the pages that were read.
                table.write(file.get_slice(_TABLE)[start : start + _TABLE_BLOCK_ROWS].astype("<f2"))
