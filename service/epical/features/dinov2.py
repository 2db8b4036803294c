"""DINOv2 (Oquab et al., 2023) as a network for ONNX Runtime, built from the weights that its authors publish.

They publish no ONNX form, and the libraries that read theirs need PyTorch.
"""

from collections.abc import Mapping
from math import isqrt
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper
from PIL import Image

from epical.arrays import Singles

_MEAN, _SPREAD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
"""Of red, green and blue in the photos that it was trained on."""
_LARGEST_WEIGHT = 63
"""Seven bits: with eight, the sums of a processor without VNNI instructions overflow."""
_OPERATOR_SET, _FILE_VERSION = 20, 9


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def __call__(self, operator: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> Any:
        """An input is an earlier result or an array."""
        results = [f"result {len(self.nodes)}.{place}" for place in range(outputs)]
        self.nodes.append(helper.make_node(operator, [*map(self._name, inputs)], results, **attributes))
        return results if outputs > 1 else results[0]

    def _name(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"constant {len(self.constants)}"))
        return self.constants[-1].name


class _Builder:
    def __init__(self, config: Mapping[str, Any], weights: Mapping[str, Singles]):
        self.graph, self._config, self._weights = _Graph(), config, weights

    def tokens(self, pixels: str, side: int) -> str:
        tokens = self._embedded(pixels, side)
        for number in range(self._config["num_hidden_layers"]):
            layer = f"encoder.layer.{number}."
            mixed = self._attention(self._normed(tokens, layer + "norm1"), layer + "attention.attention.")
            tokens = self._added(tokens, mixed, layer + "attention.output.dense", layer + "layer_scale1")
            wide = self._linear(self._normed(tokens, layer + "norm2"), *self._pair(layer + "mlp.fc1"))
            tokens = self._added(tokens, self.graph("Gelu", wide), layer + "mlp.fc2", layer + "layer_scale2")
        return self._normed(tokens, "layernorm")

    def _embedded(self, pixels: str, side: int) -> str:
        """The class token, then one for each patch."""
        graph, patch = self.graph, self._config["patch_size"]
        weight, bias = self._pair("embeddings.patch_embeddings.projection")
        grid = side // patch
        scaled = graph("Div", graph("Cast", pixels, to=TensorProto.FLOAT), np.float32(255 * _SPREAD))
        centred = graph("Sub", scaled, np.float32(_MEAN / _SPREAD))
        cut = graph(
            "Transpose", graph("Reshape", centred, [grid, patch, grid, patch, 3]), perm=[0, 2, 4, 1, 3]
        )
        patches = graph("MatMul", graph("Reshape", cut, [grid * grid, -1]), weight.reshape(len(bias), -1).T)
        first, places = np.split(self._weights["embeddings.position_embeddings"][0], [1])
        placed = graph("Add", patches, bias + _resized(places, grid))
        return str(graph("Concat", self._weights["embeddings.cls_token"][0] + first, placed, axis=0))

    def _attention(self, tokens: str, prefix: str) -> str:
        graph, heads, width = self.graph, self._config["num_attention_heads"], self._config["hidden_size"]
        weights, biases = zip(*(self._pair(prefix + name) for name in ("query", "key", "value")), strict=True)
        joined = self._linear(tokens, np.concatenate(weights), np.concatenate(biases))
        by_head = graph("Transpose", graph("Reshape", joined, [0, 3 * heads, -1]), perm=[1, 0, 2])
        queries, keys, values = graph("Split", by_head, outputs=3, num_outputs=3)
        products = graph("MatMul", queries, graph("Transpose", keys, perm=[0, 2, 1]))
        shares = graph("Softmax", graph("Mul", products, np.float32((heads / width) ** 0.5)))
        mixed = graph("Transpose", graph("MatMul", shares, values), perm=[1, 0, 2])
        return str(graph("Reshape", mixed, [0, width]))

    def _added(self, tokens: str, branch: str, linear: str, layer_scale: str) -> str:
        (weight, bias), scale = self._pair(linear), self._weights[f"{layer_scale}.lambda1"]
        return str(self.graph("Add", tokens, self._linear(branch, weight * scale[:, None], bias * scale)))

    def _normed(self, tokens: str, name: str) -> str:
        epsilon = self._config["layer_norm_eps"]
        return str(self.graph("LayerNormalization", tokens, *self._pair(name), epsilon=epsilon))

    def _linear(self, tokens: str, weight: Singles, bias: Singles) -> str:
        """In whole numbers, which takes under half the time."""
        graph = self.graph
        steps = np.abs(weight).max(axis=1, initial=1e-12) / _LARGEST_WEIGHT
        whole, step, zero = graph("DynamicQuantizeLinear", tokens, outputs=3)
        product = graph("MatMulInteger", whole, np.rint(weight.T / steps).astype(np.int8), zero)
        scaled = graph("Mul", graph("Cast", product, to=TensorProto.FLOAT), graph("Mul", step, steps))
        return str(graph("Add", scaled, bias))

    def _pair(self, name: str) -> tuple[Singles, Singles]:
        return self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]


def network(config: Mapping[str, Any], weights: Mapping[str, Singles], side: int) -> bytes:
    """It takes `pixels`, a square of red, green and blue bytes, and gives a row for each token."""
    builder = _Builder(config, weights)
    pixels = helper.make_tensor_value_info("pixels", TensorProto.UINT8, [side, side, 3])
    tokens = helper.make_tensor_value_info(builder.tokens(pixels.name, side), TensorProto.FLOAT, None)
    graph = helper.make_graph(builder.graph.nodes, "DINOv2", [pixels], [tokens], builder.graph.constants)
    operators = [helper.make_opsetid("", _OPERATOR_SET)]
    return bytes(
        helper.make_model(graph, opset_imports=operators, ir_version=_FILE_VERSION).SerializeToString()
    )


def _resized(places: Singles, grid: int) -> Singles:
    """The vectors that tell a patch's place, from the grid that it was trained on to a coarser one."""
    planes = places.T.reshape(-1, isqrt(len(places)), isqrt(len(places)))
    resized = [Image.fromarray(plane).resize((grid, grid), Image.Resampling.BICUBIC) for plane in planes]
    return np.array(resized, np.float32).reshape(len(planes), -1).T
