"""SigLIP 2 with its real weights, a download of 1.5 GB the first time; and SigLIP, where real data is given."""

import numpy as np
import pytest
from platformdirs import user_cache_path

from likelens.core.arrays import unit_rows
from likelens.core.errors import BadInput
from likelens.core.features.catalogue import ModelOptions, open_extractor, open_text_encoder
from likelens.core.features.models.siglip import SIGLIP
from likelens.core.features.models.siglip_text import open_tokenizer
from tests.support.drawings import REFERENCE_SENTENCES, agreement, reference_pictures

OPTIONS = ModelOptions(user_cache_path("likelens"))


@pytest.fixture(scope="module", params=["siglip2", "siglip"])
def model(request):
    if request.param == "siglip":  # 815 MB more, for the same code but for its tokenizer
        request.getfixturevalue("real_data")
    return request.param


@pytest.fixture(scope="module")
def embeddings(model):
    extractor = open_extractor(model, OPTIONS)
    vectors = {name: extractor.extract(picture) for name, picture in reference_pictures().items()}
    assert {vector.shape for vector in vectors.values()} == {(extractor.layout.width,)}
    return {name: vector[extractor.layout.columns["embedding"]] for name, vector in vectors.items()}


@pytest.fixture(scope="module")
def encode(model):
    return open_text_encoder(model, OPTIONS)


def test_pictures_agree_with_transformers(model, embeddings):
    assert min(agreement(vector, f"{model}/{name}") for name, vector in embeddings.items()) > 0.99


def test_sentences_agree_with_transformers(model, encode):
    for name, text in REFERENCE_SENTENCES.items():
        assert agreement(encode(text), f"{model}/text/{name}") > 0.99, name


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


def test_the_first_siglip_drops_punctuation_and_pads_with_its_end_token():
    tokenize, padding = open_tokenizer(SIGLIP, OPTIONS)
    assert tokenize("a dog, running!") == [*tokenize("a"), *tokenize("dog"), *tokenize("running")]
    assert (tokenize("a dog"), padding) == ([262, 266, 1571], 1)
