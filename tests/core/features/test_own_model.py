import json

import numpy as np
import onnx
import pytest
from PIL import Image

from likelens.core.errors import BadInput
from likelens.core.features.catalogue import ModelOptions, layout_of, open_extractor

ORANGE = Image.new("RGB", (50, 30), (255, 102, 0))
CHANNEL_MEANS = "(float[n, 3, 8, 12] x) => (float[n, 3, 1, 1] y) { y = GlobalAveragePool(x) }"


@pytest.fixture
def install(tmp_path):
    def write(graph, preprocessing=None):
        model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 17]> mine {graph}')
        onnx.save(model, tmp_path / "mine.onnx")
        if preprocessing is not None:
            (tmp_path / "mine.json").write_text(json.dumps(preprocessing))
        return ModelOptions(tmp_path / "cache", tmp_path)

    return write


def embed(options, picture=ORANGE):
    extractor = open_extractor("onnx:mine", options)
    vector = extractor.extract(picture)
    assert vector.shape == (extractor.layout.width,)
    return vector[extractor.layout.columns["embedding"]]


def test_the_default_is_imagenet_standardisation(install):
    expected = [(1 - 0.485) / 0.229, (0.4 - 0.456) / 0.224, -0.406 / 0.225]
    np.testing.assert_allclose(embed(install(CHANNEL_MEANS)), expected, atol=1e-5)


def test_the_preprocessing_sets_scaling_and_fit(install):
    with_border = Image.new("RGB", (400, 30))
    with_border.paste(ORANGE.resize((200, 30)), (100, 0))
    for fit, share in [("crop", 1), ("squash", 0.5)]:
        found = embed(install(CHANNEL_MEANS, {"mean": 0, "std": [1, 1, 1], "fit": fit}), with_border)
        np.testing.assert_allclose(found, share * np.array([1, 0.4, 0]), atol=0.02)


def test_open_size_bytes_channels_last_and_a_named_output(install):
    graph = """(uint8[1, h, w, 3] x) => (float[1, h, w, 3] cast, float[1, 3] sums) {
        cast = Cast<to = 1>(x)
        axes = Constant<value_ints = [1, 2]>()
        sums = ReduceSum<keepdims = 0>(cast, axes)
    }"""
    with pytest.raises(BadInput, match="pooled output"):
        embed(install(graph))
    assert embed(install(graph, {"size": 10, "output": "sums"})).tolist() == [25500, 10200, 0]


def test_tokens_give_their_first(install):
    graph = """(float[1, 3, 2, 2] x) => (float[1, 3, 4] y) {
        shape = Constant<value_ints = [1, 3, 4]>()
        y = Reshape(x, shape)
    }"""
    assert embed(install(graph, {"mean": 0, "std": 1})).tolist() == [1, 1, 1, 1]


def test_the_space_follows_the_file_and_the_preprocessing(install):
    other = CHANNEL_MEANS.replace("Average", "Max")
    changes = [(CHANNEL_MEANS, {}), (other, {}), (other, {"mean": 0}), (CHANNEL_MEANS, {})]
    spaces = [layout_of("onnx:mine", install(*change)).space for change in changes]
    assert len(set(spaces)) == 3 and spaces[0] == spaces[3]


@pytest.mark.parametrize(
    ("graph", "preprocessing", "cause"),
    [
        ("(float[1, 5] x) => (float[1, 5] y) { y = Relu(x) }", None, "must take one input"),
        ("(float[1, 3, 2, 2] x) => (float[1, 3, 2, 2] y) { y = Log(x) }", None, "NaN"),
        (CHANNEL_MEANS, {"output": "nothing"}, "nothing"),
        (CHANNEL_MEANS, {"std": 0}, "above 0"),
        (CHANNEL_MEANS, {"mean": [1, 2]}, "JSON object"),
        (CHANNEL_MEANS, {"colour": "bgr"}, "mean, std, size"),
        (CHANNEL_MEANS, {"size": "big"}, "whole number"),
        (CHANNEL_MEANS, [], "JSON object"),
    ],
)
def test_unusable_models_name_the_cause(install, graph, preprocessing, cause):
    with pytest.raises(BadInput, match=cause):
        embed(install(graph, preprocessing))


@pytest.mark.parametrize(
    ("name", "cause"), [("absent", "no absent.onnx"), ("../up", "cannot name"), ("junk", "cannot run")]
)
def test_unusable_files_name_the_cause_and_no_path(tmp_path, name, cause):
    (tmp_path / "junk.onnx").write_text("not a model")
    with pytest.raises(BadInput, match=cause) as caught:
        layout_of(f"onnx:{name}", ModelOptions(tmp_path, tmp_path))
    assert str(tmp_path) not in str(caught.value)
