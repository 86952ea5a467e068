"""SigLIP with its real weights, a download of 813 MB the first time."""

import numpy as np
import pytest
from platformdirs import user_cache_path

from likelens.core.arrays import unit_rows
from likelens.core.errors import BadInput
from likelens.core.features.catalogue import ModelOptions, open_extractor, open_text_encoder
from tests.support.drawings import REFERENCE_SENTENCES, agreement, reference_pictures

OPTIONS = ModelOptions(user_cache_path("likelens"))


@pytest.fixture(scope="module")
def embeddings():
    extractor = open_extractor("siglip", OPTIONS)
    vectors = {name: extractor.extract(picture) for name, picture in reference_pictures().items()}
    assert {vector.shape for vector in vectors.values()} == {(extractor.layout.width,)}
    return {name: vector[extractor.layout.columns["embedding"]] for name, vector in vectors.items()}


@pytest.fixture(scope="module")
def encode():
    return open_text_encoder("siglip", OPTIONS)


def test_pictures_agree_with_transformers(embeddings):
    assert min(agreement(vector, f"siglip/{name}") for name, vector in embeddings.items()) > 0.99


def test_sentences_agree_with_transformers(encode):
    assert min(agreement(encode(text), f"text/{name}") for name, text in REFERENCE_SENTENCES.items()) > 0.99


def test_each_description_finds_its_picture(embeddings, encode):
    pictures = unit_rows(np.array(list(embeddings.values())))
    assert [np.argmax(pictures @ encode(REFERENCE_SENTENCES[name])) for name in embeddings] == [0, 1, 2]


@pytest.mark.parametrize("text", ["", "  \n", "?!"])
def test_a_text_needs_words(encode, text):
    with pytest.raises(BadInput, match="no words"):
        encode(text)


def test_odd_characters_do_no_harm(encode):
    assert np.array_equal(encode("a d\ud800og"), encode("a dog"))
    assert np.isfinite(encode("犬 🐕 \0")).all()
