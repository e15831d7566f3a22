"""Frozen convolutions that a CPU runs as one operation with the sum and the ReLU after them."""

import operator

import torch
from torch import Tensor, fx, nn

from pf_lightning.core.uncopied import Uncopied
from pf_lightning.encoders.folded import FoldedConv


class FusedConv(Uncopied, nn.Module):
    """Its weights are laid out for oneDNN once, where a plain convolution does that at every call."""

    def __init__(self, source: FoldedConv, activation: str) -> None:
        super().__init__()
        assert source.folded is not None
        conv, (self._weight, self._bias) = source.conv, (part.detach() for part in source.folded)
        self._geometry = (conv.padding, conv.stride, conv.dilation, conv.groups)
        self._activation = activation

    def forward(self, images: Tensor, shortcut: Tensor | None = None) -> Tensor:
        ops, weight = torch.ops.mkldnn, self._weight
        if not weight.is_mkldnn:  # The best layout depends on the input's shape.
            weight = self._weight = ops._reorder_convolution_weight(weight, *self._geometry, images.shape)
        images, convolution = images.to(weight.dtype), (weight, self._bias, *self._geometry)
        if shortcut is None:
            return ops._convolution_pointwise(images, *convolution, self._activation, [], "")
        inputs = (images, shortcut.to(weight.dtype))
        return ops._convolution_pointwise.binary(*inputs, *convolution, "add", 1.0, self._activation, [], "")


def fuse(traced: fx.GraphModule) -> None:
    """Replace each `FoldedConv` that has been folded, taking in what follows it where nothing else needs the steps."""

    def layer(node: fx.Node | None) -> nn.Module | None:
        return traced.get_submodule(str(node.target)) if node and node.op == "call_module" else None

    graph = traced.graph
    for node in [node for node in graph.nodes if type(layer(node)) is nn.Identity]:
        _bypass(node, node.all_input_nodes[0])
    for node in list(graph.nodes):
        source = layer(node)
        if not isinstance(source, FoldedConv) or not source.pads_with_zeros:
            continue
        after = _only_user(node)
        # With nothing in between, the shortcut has been computed and cannot change before the sum.
        if after is node.next and _is_sum_of_two(after) and type(layer(_only_user(after))) is nn.ReLU:
            node.args = (node.all_input_nodes[0], *(other for other in after.all_input_nodes if other is not node))
            _bypass(after, node)
        if rectified := type(layer(after := _only_user(node))) is nn.ReLU:
            _bypass(after, node)
        node.target = f"fused_{node.name}"
        traced.add_submodule(node.target, FusedConv(source, "relu" if rectified else "none"))
    traced.delete_all_unused_submodules()
    traced.recompile()


def _only_user(node: fx.Node) -> fx.Node | None:
    return next(iter(node.users)) if len(node.users) == 1 else None


def _is_sum_of_two(node: fx.Node) -> bool:
    return node.target is operator.add and len(node.all_input_nodes) == 2


def _bypass(node: fx.Node | None, source: fx.Node) -> None:
    assert node is not None
    node.replace_all_uses_with(source)
    node.graph.erase_node(node)
