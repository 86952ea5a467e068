"""DINOv2-small as an ONNX graph."""

import numpy as np

from likelens.core.arrays import Matrix
from likelens.core.features.graph import Affine, Block, Graph
from likelens.core.features.weights import Weights

_BLOCKS, _HEADS, _PATCH, _TRAINED_GRID = 12, 6, 14, 37
_MEAN, _DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
_CUBIC_SHARPNESS = -0.75


def build(weights: Weights, side: int, int8: bool) -> bytes:
    """From uint8 "pixels" (side, side, 3) to the class token."""
    graph, grid = Graph(int8=int8, heads=_HEADS, activation="Gelu"), side // _PATCH
    positions = weights["embeddings.position_embeddings"][0]
    projection = Affine.named(weights, "embeddings.patch_embeddings.projection")
    placed = Affine(projection.weight, projection.bias + _resize_positions(positions[1:], grid))
    patches = graph.patches("pixels", grid, placed, _MEAN, _DEVIATION)
    tokens = graph.op("Concat", weights["embeddings.cls_token"] + positions[0], patches, axis=1)
    for number in range(_BLOCKS):
        tokens = graph.block(tokens, _block(weights, number), only=0 if number == _BLOCKS - 1 else None)
    embedding = graph.norm(tokens, Affine.named(weights, "layernorm"))
    return graph.finish("pixels", np.uint8, (side, side, 3), [embedding])


def _block(weights: Weights, number: int) -> Block:
    prefix = f"encoder.layer.{number}"

    def layer(name: str) -> Affine:
        return Affine.named(weights, f"{prefix}.{name}")

    return Block(
        layer("norm1"),
        layer("attention.attention.query"),
        layer("attention.attention.key"),
        layer("attention.attention.value"),
        layer("attention.output.dense").times(weights[f"{prefix}.layer_scale1.lambda1"]),
        layer("norm2"),
        layer("mlp.fc1"),
        layer("mlp.fc2").times(weights[f"{prefix}.layer_scale2.lambda1"]),
        # Rounding the first perceptron does more harm than rounding all the other layers together.
        delicate=number == 0,
    )


def _resize_positions(table: Matrix, grid: int) -> Matrix:
    """Bicubic resizing of the (37 * 37, width) table to (grid * grid, width), as PyTorch does it."""
    centres = (np.arange(grid) + 0.5) * _TRAINED_GRID / grid - 0.5
    taps = np.floor(centres).astype(int)[:, None] + np.arange(-1, 3)
    gaps = np.abs(centres[:, None] - taps)
    near = ((_CUBIC_SHARPNESS + 2) * gaps - (_CUBIC_SHARPNESS + 3)) * gaps**2 + 1
    far = _CUBIC_SHARPNESS * (gaps - 1) * (gaps - 2) ** 2
    mixing = np.zeros((grid, _TRAINED_GRID))
    np.add.at(
        mixing, (np.arange(grid)[:, None], taps.clip(0, _TRAINED_GRID - 1)), np.where(gaps <= 1, near, far)
    )
    return np.asarray(np.kron(mixing, mixing) @ table)
