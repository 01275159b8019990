"""A frozen ViT's blocks with 8-bit products, run on a CPU by ONNX Runtime.

Plain 8-bit rounding ruins a ViT, since a few channels and tokens are far larger than the rest. So
the tokens travel in a rotated basis, which spreads each channel over many (QuaRot, Ashkboos et al.
2024). The rotation, and the norms' and layers' scales, are folded into the weights. Nothing is
calibrated, so no kind of image is favoured, and an image's maps depend on that image alone.
"""

import copy
import os
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

_FUSED = {"domain": "com.microsoft"}
_LAYERS = {"norm1", "attn.qkv", "attn.proj", "ls1", "norm2", "mlp.fc1", "mlp.fc2", "ls2"}


def suits(network: Any) -> bool:
    """Whether every block is the plain one: norm, attention, norm, and an MLP with GELU."""
    from timm.layers import GELU, Attention, Mlp
    from timm.models.vision_transformer import Block

    return all(
        (type(block), type(block.attn), type(block.mlp)) == (Block, Attention, Mlp)
        and {name.rpartition(".")[0] for name, _ in block.named_parameters()} <= _LAYERS
        and all(layer.bias is not None for layer in block.modules() if type(layer) is nn.Linear)
        and isinstance(block.norm1, nn.LayerNorm)
        and isinstance(block.mlp.act, nn.GELU | GELU)
        and getattr(block.mlp.act, "approximate", "none") == "none"
        for block in network.blocks
    )


def quantised(network: Any, taps: Sequence[int]) -> nn.Module:
    """A copy whose blocks `taps`, in rising order, give what the original's do after a norm."""
    blocks: list[nn.Module] = [nn.Identity() for _ in network.blocks]
    for before, last in pairwise([-1, *taps]):
        blocks[last] = _Blocks(network.blocks[before + 1 : last + 1])
    return copy.deepcopy(network, {id(network.blocks): nn.Sequential(*blocks)}).float()


class _Blocks(nn.Module):
    def __init__(self, blocks: Sequence[Any]) -> None:
        super().__init__()
        graph, x = _Graph(), "tokens"
        for block in blocks:
            x = graph.add("Add", x, _attention(graph, x, block))
            x = graph.add("Add", x, _mlp(graph, x, block))
        self.session = graph.session("tokens", x)

    def forward(self, tokens: Tensor) -> Tensor:
        # One image at a time: a product's inputs share one scale.
        inputs = _rotated(_centred(tokens)).split(1)
        outputs = [self.session.run(None, {"tokens": each.numpy()})[0] for each in inputs]
        return _rotated(torch.from_numpy(np.concatenate(outputs)))


def _attention(graph: "_Graph", x: str, block: Any) -> str:
    heads, x = block.attn.num_heads, graph.normalised(x, block.norm1)
    queries, keys, values = _reader(block.norm1, block.attn.qkv).chunk(3)
    weight, bias = _writer(block.attn.proj, block.ls1)
    # Each head's values are rotated too, and turned back by the projection.
    values, weight = _rotated(values.T, heads).T, _rotated(weight, heads)
    parts = [graph.linear(x, each[:, :-1], each[:, -1]) for each in (queries, keys, values)]
    mixed = graph.add("MultiHeadAttention", *parts, num_heads=heads, **_FUSED)
    return graph.linear(mixed, weight, bias)


def _mlp(graph: "_Graph", x: str, block: Any) -> str:
    first = _reader(block.norm2, block.mlp.fc1)
    x = graph.add(
        "Gelu", graph.linear(graph.normalised(x, block.norm2), first[:, :-1], first[:, -1])
    )
    # No norm evens these tokens out, so each is scaled by its own peak. GELU's least is −0.17.
    peak = graph.add("Add", graph.add("ReduceMax", x, np.array([-1])), np.float32(0.4))
    weight, bias = _writer(block.mlp.fc2, block.ls2)
    product = graph.linear(graph.add("Div", x, peak), weight)
    return graph.add("Add", graph.add("Mul", product, peak), bias)


def _reader(norm: nn.LayerNorm, layer: nn.Linear) -> Tensor:
    """The weights, with the bias as a last column, for rotated tokens of unit size."""
    weight = layer.weight.float()
    bias = layer.bias + weight @ norm.bias.float()
    return torch.column_stack([_rotated(weight.mul_(norm.weight.float())), bias])


def _writer(layer: nn.Linear, scale: Any) -> tuple[Tensor, Tensor]:
    """The weights and bias that give rotated, centred tokens."""
    gamma = getattr(scale, "gamma", torch.ones(1)).float()
    weight, bias = (_rotated(_centred(each * gamma)) for each in (layer.weight.T, layer.bias))
    return weight.T, bias


def _centred(x: Tensor) -> Tensor:
    """Every reader's norm removes the mean, so the tokens need never carry one."""
    return x - x.mean(-1, keepdim=True)


def _rotated(x: Tensor, parts: int = 1) -> Tensor:
    """Rotate the last axis, within each of its `parts`. Twice gives `x` again."""
    width = x.shape[-1] // parts
    size = min(width & -width, 256)
    # A Hadamard matrix is the Kronecker product of two small ones, which are quicker to apply.
    inner = min(size, 32)
    turned = (x.reshape(-1, inner) @ _hadamard(inner)).view(-1, size // inner, inner)
    return (_hadamard(size // inner) @ turned).view(x.shape)


@cache
def _hadamard(size: int) -> Tensor:
    if size == 1:
        return torch.ones(1, 1)
    return torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]) * 0.5**0.5, _hadamard(size // 2))


def round_weights(weight: Tensor) -> tuple[Tensor, Tensor]:
    """(outputs, inputs) → 8-bit weights, and a scale for each output.

    AVX2 adds two neighbouring products in 16 bits, so each pair's sum has to fit in 8 bits too.
    """
    pairs = weight[:, : weight.shape[1] // 2 * 2 : 2] + weight[:, 1::2]
    scale = torch.maximum(weight.abs().amax(1), pairs.abs_().amax(1)).clamp_min(1e-20) / 127
    return (weight / scale[:, None]).round_().to(torch.int8), scale


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Inputs are the names of earlier results, or constants. Returns the result's name."""
        from onnx import helper, numpy_helper

        result, names = f"result{len(self.nodes)}", []
        for place, each in enumerate(inputs):
            names.append(each if isinstance(each, str) else f"{result}.{place}")
            if not isinstance(each, str):
                self.constants.append(numpy_helper.from_array(np.asarray(each), names[-1]))
        self.nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def normalised(self, x: str, norm: nn.LayerNorm) -> str:
        ones = np.ones(norm.normalized_shape, np.float32)
        return self.add("SimplifiedLayerNormalization", x, ones, axis=-1, epsilon=norm.eps)

    def linear(self, x: str, weight: Tensor, bias: Tensor | str = "") -> str:
        rounded, scale = round_weights(weight)
        return self.add(
            "DynamicQuantizeMatMul", x, rounded.T.contiguous(), scale, "", bias, **_FUSED
        )

    def session(self, first: str, last: str) -> Any:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime
        from onnx import TensorProto, helper

        inputs, outputs = (
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, "tokens", "channels"])]
            for name in (first, last)
        )
        model = helper.make_model(
            helper.make_graph(self.nodes, "blocks", inputs, outputs, self.constants),
            opset_imports=[helper.make_opsetid("", 20), helper.make_opsetid(_FUSED["domain"], 1)],
            ir_version=10,
        )
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        # Its idle threads would spin on the cores that torch needs next.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        return onnxruntime.InferenceSession(
            model.SerializeToString(), options, ["CPUExecutionProvider"]
        )
