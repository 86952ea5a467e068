"""SigLIP's two towers as ONNX graphs."""

import numpy as np

from likelens.core.features.models.graph import Affine, Block, Graph
from likelens.core.features.models.weights import Weights
from likelens.core.features.windows import WINDOWS

_BLOCKS, _HEADS, _PATCH = 12, 12, 16
_HALF = np.full(3, 0.5)


def build_image_tower(weights: Weights, side: int, int8: bool) -> bytes:
    """Build the graph from uint8 "pixels" (side, side, 3) to an embedding for each of `WINDOWS`.

    Its further outputs are the patches' values in the pooling head, and each window's mixture of them.
    """
    graph = Graph(int8=int8, heads=_HEADS, activation="FastGelu", outlier_tokens=True)

    def layer(name: str) -> Affine:
        return Affine.named(weights, f"vision_model.{name}")

    projection = layer("embeddings.patch_embedding")
    positions = weights["vision_model.embeddings.position_embedding.weight"]
    with_positions = Affine(projection.weight, projection.bias + positions)
    tokens = graph.patches("pixels", side // _PATCH, with_positions, _HALF, _HALF)
    for number in range(_BLOCKS):
        tokens = graph.block(tokens, _block(weights, "vision_model", number))
    tokens = graph.norm(tokens, layer("post_layernorm"))

    # One learned probe attends to the patches. Kept to a window, it embeds that part in the same space.
    joint = (
        np.split(weights[f"vision_model.head.attention.in_proj_{part}"], 3) for part in ("weight", "bias")
    )
    query, key, value = map(Affine, *joint)
    probe = weights["vision_model.head.probe"] @ query.weight.T + query.bias
    probes = graph.op("Identity", probe.repeat(len(WINDOWS), axis=1))
    logits = np.log(WINDOWS, out=np.full_like(WINDOWS, -1e4), where=WINDOWS > 0)
    values = graph.linear(tokens, value)
    attended = graph.attend(probes, graph.linear(tokens, key), values, logits)
    pooled = graph.float_linear(attended, layer("head.attention.out_proj"))
    embedding = graph.mlp(
        pooled, layer("head.layernorm"), layer("head.mlp.fc1"), layer("head.mlp.fc2"), in_float=True
    )
    return graph.finish("pixels", np.uint8, (side, side, 3), [embedding, values, attended])


def build_text_tower(weights: Weights, length: int, int8: bool) -> bytes:
    """Build the graph from the "tokens" (1, length, width) of a padded text to its embedding."""
    graph = Graph(int8=int8, heads=_HEADS, activation="FastGelu", outlier_tokens=True)
    positions = weights["text_model.embeddings.position_embedding.weight"]
    tokens = graph.op("Add", "tokens", positions)
    for number in range(_BLOCKS):
        block = _block(weights, "text_model", number)
        tokens = graph.block(tokens, block, only=length - 1 if number == _BLOCKS - 1 else None)
    tokens = graph.norm(tokens, Affine.named(weights, "text_model.final_layer_norm"))
    embedding = graph.float_linear(tokens, Affine.named(weights, "text_model.head"))
    return graph.finish("tokens", np.float32, (1, *positions.shape), [embedding])


def _block(weights: Weights, tower: str, number: int) -> Block:
    def layer(name: str) -> Affine:
        return Affine.named(weights, f"{tower}.encoder.layers.{number}.{name}")

    return Block(
        layer("layer_norm1"),
        layer("self_attn.q_proj"),
        layer("self_attn.k_proj"),
        layer("self_attn.v_proj"),
        layer("self_attn.out_proj"),
        layer("layer_norm2"),
        layer("mlp.fc1"),
        layer("mlp.fc2"),
        float_mlp=number == 0,
    )
