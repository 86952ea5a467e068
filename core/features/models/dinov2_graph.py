"""DINOv2-small as an ONNX graph."""

import numpy as np

from likelens.core.arrays import Mask, Matrix
from likelens.core.features.models.graph import Affine, Block, Graph
from likelens.core.features.models.weights import Weights

_BLOCKS, _HEADS, _WIDTH, _PATCH, _TRAINED_GRID = 12, 6, 384, 14, 37
_MEAN, _DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
_CUBIC_SHARPNESS = -0.75


def build(weights: Weights, kept: Mask, int8: bool) -> bytes:
    """Build the graph. Its input is uint8 "pixels" (side, side, 3), of whose patches only the `kept` ones are
    used.

    Its outputs are:
    - the class token;
    - the mean of the patch tokens after 8 blocks, weighted by the attention below;
    - the class token after 9 blocks;
    - the share of the class token's attention that each kept patch gets in the last block;
    - the patch tokens before the last block.
    """
    graph, grid = Graph(int8=int8, heads=_HEADS, activation="Gelu"), len(kept)
    positions = weights["embeddings.position_embeddings"][0]
    projection = Affine.named(weights, "embeddings.patch_embeddings.projection")
    with_positions = Affine(projection.weight, projection.bias + _resize_positions(positions[1:], grid))
    patches = graph.patches("pixels", grid, with_positions, _MEAN, _DEVIATION)
    patches = graph.op("Gather", patches, np.flatnonzero(kept), axis=1)
    after = [graph.op("Concat", weights["embeddings.cls_token"] + positions[0], patches, axis=1)]
    *blocks, last = (_block(weights, number) for number in range(_BLOCKS))
    for block in blocks:
        after.append(graph.block(after[-1], block))

    final_norm, count = Affine.named(weights, "layernorm"), int(kept.sum())
    embedding = graph.norm(graph.block(after[-1], last, only=0), final_norm)
    attention = _class_attention(graph, after[-1], last, count)
    identity_norm = Affine(np.ones(_WIDTH), np.zeros(_WIDTH))
    pattern = graph.op("MatMul", attention, graph.norm(graph.take(after[8], 1, 1 + count), identity_norm))
    style = graph.norm(graph.take(after[9], 0, 1), final_norm)
    parts = graph.norm(graph.take(after[-1], 1, 1 + count), identity_norm)
    return graph.finish(
        "pixels", np.uint8, (grid * _PATCH, grid * _PATCH, 3), [embedding, pattern, style, attention, parts]
    )


def _class_attention(graph: Graph, tokens: str, block: Block, count: int) -> str:
    """The class token's attention (count,), averaged over the heads. The fused operator does not output it."""
    normed, head_width = graph.norm(tokens, block.attention_norm), _WIDTH // _HEADS
    query = graph.linear(graph.take(normed, 0, 1), block.query.times(np.full(_WIDTH, head_width**-0.5)))
    products = graph.op("Mul", graph.linear(graph.take(normed, 1, 1 + count), block.key), query)
    logits = graph.op(
        "ReduceSum", graph.reshape(products, count, _HEADS, head_width), np.array([2]), keepdims=0
    )
    return graph.op("ReduceMean", graph.op("Softmax", logits, axis=0), np.array([1]), keepdims=0)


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
        # Quantising the first MLP does more harm than quantising all the other layers together.
        float_mlp=number == 0,
    )


def _resize_positions(table: Matrix, grid: int) -> Matrix:
    """Bicubic resizing of the (37 * 37, width) table to (grid * grid, width), as PyTorch does it."""
    centres = (np.arange(grid) + 0.5) * _TRAINED_GRID / grid - 0.5
    taps = np.floor(centres).astype(int)[:, None] + np.arange(-1, 3)
    offsets = np.abs(centres[:, None] - taps)
    near = ((_CUBIC_SHARPNESS + 2) * offsets - (_CUBIC_SHARPNESS + 3)) * offsets**2 + 1
    far = _CUBIC_SHARPNESS * (offsets - 1) * (offsets - 2) ** 2
    mixing = np.zeros((grid, _TRAINED_GRID))
    np.add.at(
        mixing, (np.arange(grid)[:, None], taps.clip(0, _TRAINED_GRID - 1)), np.where(offsets <= 1, near, far)
    )
    return np.asarray(np.kron(mixing, mixing) @ table)
