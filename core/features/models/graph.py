"""Writes the ONNX graph of a transformer from its published weights, with no PyTorch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from likelens.core.arrays import Matrix, Vector
from likelens.core.features.models.weights import Weights

_RUNTIME_OPS = {"DynamicQuantizeMatMul", "FastGelu", "Gelu", "MultiHeadAttention"}
_RUNTIME_DOMAIN = "com.microsoft"
_NORM_EPSILON = 1e-6


@dataclass(frozen=True)
class Affine:
    """A linear layer, weight (outputs, inputs), or the gain and shift of a norm, weight (size,)."""

    weight: Matrix
    bias: Vector

    @classmethod
    def named(cls, weights: Weights, name: str) -> "Affine":
        """Read a layer from the weights."""
        return cls(weights[f"{name}.weight"], weights[f"{name}.bias"])

    def times(self, gains: Vector) -> "Affine":
        """Fold a gain for each output into the layer."""
        return Affine(self.weight * gains[:, None], self.bias * gains)

    def after(self, norm: "Affine") -> "Affine":
        """Fold the gain and shift of the norm before the layer into it."""
        return Affine(self.weight * norm.weight, self.bias + self.weight @ norm.bias)


@dataclass(frozen=True)
class Block:
    """A pre-norm transformer block: attention, then a two-layer MLP, each with a residual connection."""

    attention_norm: Affine
    query: Affine
    key: Affine
    value: Affine
    out_proj: Affine
    mlp_norm: Affine
    fc1: Affine
    fc2: Affine
    float_mlp: bool = False
    """Whether the MLP stays in float32, because quantising it does too much harm."""


class Graph:
    """An ONNX graph builder. Values are passed by name; tokens have shape (1, count, width)."""

    def __init__(self, *, int8: bool, heads: int, activation: str, outlier_tokens: bool = False) -> None:
        """Set `outlier_tokens` if a few tokens dwarf the rest, and would set int8's range for all."""
        self._int8, self._heads, self._activation, self._spiky = int8, heads, activation, outlier_tokens
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def op(self, kind: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        """Add a node, with arrays as constants, and return its output's name."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"{kind}{len(self._nodes)}"
        domain = _RUNTIME_DOMAIN if kind in _RUNTIME_OPS else ""
        self._nodes.append(helper.make_node(kind, names, [output], domain=domain, **attributes))
        return output

    def float_linear(self, tokens: str, layer: Affine) -> str:
        return self.op("Add", self.op("MatMul", tokens, layer.weight.T), layer.bias)

    def linear(self, tokens: str, layer: Affine) -> str:
        """Add a linear layer, dynamically quantised in an int8 graph."""
        if not self._int8:
            return self.float_linear(tokens, layer)
        return self.op("DynamicQuantizeMatMul", tokens, *quantise(layer.weight.T), "", layer.bias)

    def _unnormalised_linear(self, tokens: str, layer: Affine) -> str:
        """Like `linear`, for inputs that no norm precedes: outlier tokens are each scaled first."""
        if not (self._int8 and self._spiky):
            return self.linear(tokens, layer)
        peaks = self.op("Add", self.op("ReduceMax", self.op("Abs", tokens), np.array([2])), np.array([1e-3]))
        scaled = self.op("DynamicQuantizeMatMul", self.op("Div", tokens, peaks), *quantise(layer.weight.T))
        return self.op("Add", self.op("Mul", scaled, peaks), layer.bias)

    def patches(self, pixels: str, grid: int, layer: Affine, mean: Vector, deviation: Vector) -> str:
        """Add the patch embedding of uint8 pixels (side, side, 3), cut into grid x grid patches.

        `layer.weight` is a convolution's, (width, 3, patch, patch); its bias may have a row for each patch.
        `mean` and `deviation` standardise each channel, on a scale of 0 to 1.
        """
        width, _, patch, _ = layer.weight.shape
        standardise = Affine(np.tile(1 / (255 * deviation), patch**2), np.tile(-mean / deviation, patch**2))
        flat = Affine(layer.weight.transpose(0, 2, 3, 1).reshape(width, -1), layer.bias).after(standardise)
        cut = self.op("Transpose", self.reshape(pixels, grid, patch, grid, 3 * patch), perm=[0, 2, 1, 3])
        return self.float_linear(
            self.op("Cast", self.reshape(cut, 1, grid**2, -1), to=onnx.TensorProto.FLOAT), flat
        )

    def reshape(self, value: str, *shape: int) -> str:
        return self.op("Reshape", value, np.array(shape))

    def norm(self, tokens: str, norm: Affine) -> str:
        return self.op("LayerNormalization", tokens, norm.weight, norm.bias, epsilon=_NORM_EPSILON)

    def take(self, tokens: str, start: int, stop: int) -> str:
        return self.op("Slice", tokens, np.array([start]), np.array([stop]), np.array([1]))

    def attend(self, queries: str, keys: str, values: str, logits: Matrix | None = None) -> str:
        """Add attention. `logits` (queries, keys) are added to each head's."""
        bias = () if logits is None else ("", "", np.tile(logits, (1, self._heads, 1, 1)))
        return self.op("MultiHeadAttention", queries, keys, values, *bias, num_heads=self._heads)

    def mlp(self, tokens: str, norm: Affine, fc1: Affine, fc2: Affine, *, in_float: bool) -> str:
        first, second = (self.float_linear,) * 2 if in_float else (self.linear, self._unnormalised_linear)
        hidden = self.op(self._activation, first(self.norm(tokens, norm), fc1))
        return self.op("Add", tokens, second(hidden, fc2))

    def block(self, tokens: str, block: Block, only: int | None = None) -> str:
        """Add a transformer block. With `only`, it outputs just that token, which saves most of a last block's
        work."""
        queries = normed = self.norm(tokens, block.attention_norm)
        if only is not None:
            tokens, queries = self.take(tokens, only, only + 1), self.take(normed, only, only + 1)
        attended = self.attend(
            self.linear(queries, block.query),
            self.linear(normed, block.key),
            self.linear(normed, block.value),
        )
        tokens = self.op("Add", tokens, self._unnormalised_linear(attended, block.out_proj))
        return self.mlp(tokens, block.mlp_norm, block.fc1, block.fc2, in_float=block.float_mlp)

    def finish(self, source: str, dtype: type, shape: Sequence[int], outputs: Sequence[str]) -> bytes:
        """Serialise the model, whose one input is `source`."""
        given = helper.make_tensor_value_info(source, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
        results = [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in outputs]
        graph = helper.make_graph(self._nodes, "likelens", [given], results, self._constants)
        opsets = [helper.make_opsetid("", 18), helper.make_opsetid(_RUNTIME_DOMAIN, 1)]
        return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString())

    def _constant(self, array: NDArray[Any]) -> str:
        name = f"constant{len(self._constants)}"
        array = array.astype(np.float32, copy=False) if array.dtype.kind == "f" else array
        self._constants.append(numpy_helper.from_array(np.ascontiguousarray(array), name))
        return name


def quantise(weight: Matrix) -> tuple[NDArray[np.int8], Vector]:
    """Quantise an (inputs, outputs) matrix to int8, with a scale for each column.

    x86 processors without VNNI add the products of two neighbouring inputs in 16 bits, and saturate.
    Keeping each such pair's sum within 128 rules that out (255 x 128 < 2**15), so every machine
    computes the same integers. It costs less precision than using 7 bits throughout.
    """
    pair_sums = np.abs(weight[0::2] + weight[1::2])
    scales = np.maximum(pair_sums.max(axis=0), np.abs(weight).max(axis=0)).clip(min=1e-12) / 127
    return np.rint(weight / scales).astype(np.int8), scales
