"""DINOv2 with its real weights, and how models are fetched, built and kept."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from platformdirs import user_cache_path

from likelens.core.errors import Unavailable
from likelens.core.features import classic
from likelens.core.features.catalogue import FEATURE_SETS, ModelOptions, open_extractor
from likelens.core.features.models import dinov2
from likelens.core.features.models.graph import quantise
from likelens.core.features.models.weights import locate
from tests.support.drawings import agreement, reference_pictures, scene

SHARED = ModelOptions(user_cache_path("likelens"))
OPEN_OFFLINE = """
import sys
from pathlib import Path
from PIL import Image
from likelens.core.errors import Unavailable
from likelens.core.features.catalogue import ModelOptions, open_extractor
try:
    extractor = open_extractor("dinov2", ModelOptions(*map(Path, sys.argv[1:])))
    print(extractor.extract(Image.new("RGB", (9, 9), "red"))[0])
except Unavailable as error:
    print(error)
"""


@pytest.fixture(scope="module")
def extractor():
    return open_extractor("dinov2", SHARED)


@pytest.fixture
def local(tmp_path):
    (tmp_path / "models/dinov2").mkdir(parents=True)
    shutil.copy(locate(dinov2.WEIGHTS, SHARED), tmp_path / "models/dinov2/model.safetensors")
    return ModelOptions(tmp_path / "cache", tmp_path / "models")


def start_offline(*folders):
    environment = {**os.environ, "HF_HUB_OFFLINE": "1"}
    command = [sys.executable, "-c", OPEN_OFFLINE, *folders]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)


def least_agreement(extractor):
    vectors = {name: extractor.extract(picture) for name, picture in reference_pictures().items()}
    return min(
        agreement(vector[extractor.layout.columns[group]], f"dinov2/{group}/{name}")
        for name, vector in vectors.items()
        for group in ("embedding", "pattern", "style")
    )


def test_the_catalogue_gives_the_size_of_the_download():
    record = FEATURE_SETS["dinov2"]
    assert record.download_megabytes == round(locate(record.source, SHARED).stat().st_size / 1e6)


def test_int8_agrees_with_transformers(extractor):
    assert least_agreement(extractor) > 0.985


def test_the_float32_graph_for_other_providers_matches_transformers(local):
    assert least_agreement(open_extractor("dinov2", replace(local, providers=()))) > 0.9999


def test_the_subject_is_where_the_model_looks(extractor):
    picture = reference_pictures()["house"]
    looked_at = extractor.extract(picture)[extractor.layout.columns["subject_colour"]]
    lawn = classic.describe(Image.new("RGB", (9, 9), "forestgreen"))["colour"]
    assert looked_at @ lawn < classic.describe(picture)["subject_colour"] @ lawn


def test_the_vector_follows_its_layout(extractor):
    vector, described = extractor.extract(scene(3)), classic.describe(scene(3))
    assert vector.dtype == np.float32 and vector.shape == (extractor.layout.width,)
    for name in ("colour", "gradients"):
        np.testing.assert_allclose(vector[extractor.layout.columns[name]], described[name], rtol=1e-6)


def test_threads_get_the_same_vectors(extractor):
    pictures = [scene(4), Image.new("RGB", (1, 1)), Image.new("RGB", (1024, 1), "white"), scene(5, (60, 80))]
    alone = [extractor.extract(picture) for picture in pictures]
    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(list(pool.map(extractor.extract, pictures)), alone)
    assert np.isfinite(alone).all()


def test_two_processes_build_from_a_local_folder_and_then_need_only_the_cache(local, extractor):
    expected = f"{extractor.extract(Image.new('RGB', (9, 9), 'red'))[0]!s}\n"
    both = [start_offline(local.cache_dir, local.folder) for _ in range(2)]
    assert [process.communicate()[0] for process in both] == [expected] * 2
    assert start_offline(local.cache_dir).communicate()[0] == expected


def test_a_damaged_graph_is_built_again(local):
    before = open_extractor("dinov2", local).extract(scene(6))
    (graph,) = local.cache_dir.glob("*.onnx")
    with graph.open("r+b") as file:
        file.seek(10**7)
        file.write(bytes(10**5))
    assert np.array_equal(open_extractor("dinov2", local).extract(scene(6)), before)


def test_a_failed_download_says_what_to_do(tmp_path):
    message = start_offline(tmp_path).communicate()[0]
    assert "Could not download" in message and "dinov2/model.safetensors" in message
    assert str(tmp_path) not in message


def test_other_weights_in_the_folder_are_refused(local):
    (local.folder / "dinov2/model.safetensors").write_bytes(b"other")
    with pytest.raises(Unavailable, match="not the one from facebook/dinov2-small"):
        open_extractor("dinov2", local)


def test_a_cache_that_cannot_be_written(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(Unavailable, match="cache folder"):
        open_extractor("dinov2", ModelOptions(tmp_path / "file/cache"))


def test_a_missing_provider_is_named_before_any_download(tmp_path):
    with pytest.raises(Unavailable, match="cannot use AbacusExecutionProvider"):
        open_extractor("dinov2", ModelOptions(tmp_path, providers=("AbacusExecutionProvider",)))
    assert not list(tmp_path.iterdir())


@given(st.integers(0, 10**6), st.floats(-2, 2))
def test_quantised_weights_are_close_and_cannot_saturate(seed, shift):
    weight = np.random.default_rng(seed).normal(shift, 1, (32, 50)).astype(np.float32)
    whole, scales = quantise(weight)
    assert (np.abs(whole * scales - weight) <= 0.501 * scales).all()
    assert 255 * np.abs(whole[0::2].astype(int) + whole[1::2]).max() < 2**15
