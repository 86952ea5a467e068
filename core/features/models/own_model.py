"""The user's own ONNX model as the embedding, followed by colour and texture features."""

import hashlib
import json
import re
from dataclasses import asdict, dataclass, fields
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from likelens.core.arrays import Vector
from likelens.core.errors import BadInput, LikelensError
from likelens.core.features import classic
from likelens.core.features.extractor import Extractor, ModelOptions
from likelens.core.features.models.sessions import Session, open_session
from likelens.core.features.models.weights import sha256_of
from likelens.core.layout import EMBEDDING, Group, Layout

_MAX_WIDTH = 8192
_MAX_SIDE = 4096
_INPUT_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16, "tensor(uint8)": np.uint8}


@dataclass(frozen=True)
class Preprocessing:
    """The options in NAME.json. The defaults are those of most ImageNet models."""

    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    std: tuple[float, ...] = (0.229, 0.224, 0.225)
    size: int = 224
    """Used only where the graph's height and width are dynamic."""
    fit: Literal["squash", "crop"] = "squash"
    output: str | None = None
    """The name of the graph's output to use, when it is not the first."""


@dataclass(frozen=True)
class _Model:
    name: str
    session: Session
    preprocessing: Preprocessing
    size: tuple[int, int]
    channels_first: bool

    def embed(self, pixels: Image.Image) -> Vector:
        given = self.session.get_inputs()[0]
        output = self.preprocessing.output or self.session.get_outputs()[0].name
        batch = self._batch(pixels, _INPUT_TYPES[given.type])
        found = np.asarray(self.session.run([output], {given.name: batch})[0], np.float32)
        # A transformer's output is (1, tokens, width), with the class token first.
        embedding = found[0, 0] if found.ndim == 3 else found.ravel()
        if not np.isfinite(embedding).all():
            raise BadInput(f"{self.name}.onnx gave NaN or infinity. Check mean and std in {self.name}.json.")
        return embedding

    def _batch(self, pixels: Image.Image, dtype: type) -> NDArray[Any]:
        fit = ImageOps.fit if self.preprocessing.fit == "crop" else Image.Image.resize
        values = np.asarray(fit(pixels, self.size, Image.Resampling.BICUBIC))
        if dtype is not np.uint8:
            values = (values / 255 - self.preprocessing.mean) / self.preprocessing.std
        return np.ascontiguousarray(
            (values.transpose(2, 0, 1) if self.channels_first else values)[None], dtype
        )


def open_extractor(name: str, options: ModelOptions) -> Extractor:
    """Open NAME.onnx in the model folder, with the options in NAME.json."""
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise BadInput(
            f"{name!r} cannot name a model. Use onnx:NAME for the file NAME.onnx in the model folder."
        )
    path = options.folder and options.folder / f"{name}.onnx"
    if not (path and path.is_file()):
        raise BadInput(f"There is no {name}.onnx in the model folder. Set the folder and put the file there.")
    status = path.stat()
    return _open(path, (status.st_mtime_ns, status.st_size), _read_preprocessing(path), options.providers)


@lru_cache(maxsize=2)
def _open(
    path: Path, version: tuple[int, int], preprocessing: Preprocessing, providers: tuple[str, ...]
) -> Extractor:
    """Open and probe a model. Cached, since only a run tells its layout; a new `version` of the file opens anew."""
    try:
        model = _inspect(path.stem, open_session(path, providers), preprocessing)
        probe = model.embed(Image.linear_gradient("L").convert("RGB"))
    except LikelensError:
        raise
    except Exception as error:  # ONNX Runtime's errors have no common base.
        cause = str(error).replace(str(path.parent), "")
        raise BadInput(f"ONNX Runtime cannot run {path.name} on a picture: {cause}") from error
    if not 0 < len(probe) <= _MAX_WIDTH:
        raise BadInput(
            f"{path.name} gives {len(probe)} numbers a picture, and the limit is {_MAX_WIDTH}. "
            f'Name a pooled output as "output" in {path.stem}.json.'
        )
    identity = hashlib.sha256(json.dumps([sha256_of(path), asdict(preprocessing)]).encode()).hexdigest()[:16]
    layout = Layout(
        f"onnx:{path.stem}/1-{identity}",
        (Group(EMBEDDING, len(probe), normalise=True), *classic.auxiliary_groups(0.025)),
    )

    def extract(pixels: Image.Image) -> Vector:
        return classic.assemble(layout, {EMBEDDING: model.embed(pixels), **classic.describe(pixels)})

    return Extractor(layout, max(classic.SIDE, max(model.size) * 8 // 7 + 1), extract)  # see `decode`


def _inspect(name: str, session: Session, preprocessing: Preprocessing) -> _Model:
    inputs = session.get_inputs()
    if len(inputs) != 1 or len(inputs[0].shape) != 4 or inputs[0].type not in _INPUT_TYPES:
        found = ", ".join(f"{given.name}: {given.type} {given.shape}" for given in inputs)
        raise BadInput(
            f"{name}.onnx takes {found}. It must take one input, (1, 3, height, width) or "
            "(1, height, width, 3), of float32, float16 or uint8."
        )
    shape = inputs[0].shape
    channels_first = shape[1] == 3 or shape[3] != 3
    height, width = (
        length if isinstance(length, int) else preprocessing.size
        for length in (shape[2:] if channels_first else shape[1:3])
    )
    return _Model(name, session, preprocessing, (width, height), channels_first)


def _read_preprocessing(model: Path) -> Preprocessing:
    path = model.with_suffix(".json")
    if not path.is_file():
        return Preprocessing()
    try:
        given = Preprocessing(**json.loads(path.read_bytes()))
        mean, std = (tuple(np.full(3, values, float).tolist()) for values in (given.mean, given.std))
    except (ValueError, TypeError) as error:
        keys = ", ".join(field.name for field in fields(Preprocessing))
        raise BadInput(f"{path.name} must be a JSON object with any of the keys {keys}: {error}") from error
    rules = {
        "mean and std must be finite, and std above 0": np.isfinite(mean + std).all() and min(std) > 0,
        f"size must be a whole number from 1 to {_MAX_SIDE}": type(given.size) is int
        and 0 < given.size <= _MAX_SIDE,
        'fit must be "squash" or "crop"': given.fit in ("squash", "crop"),
        "output must be a name": isinstance(given.output, str | None),
    }
    if broken := [rule for rule, kept in rules.items() if not kept]:
        raise BadInput(f"In {path.name}, {'; '.join(broken)}.")
    return Preprocessing(mean, std, given.size, given.fit, given.output)
