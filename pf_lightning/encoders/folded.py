"""Folding BatchNorm into convolutions, and cutting a network in two."""

import torch
from torch import Tensor, fx, nn


class FoldedConv(nn.Module):
    """A convolution and the frozen-statistics BatchNorm after it, run as one convolution.

    Folding is differentiable, so both layers' fp32 parameters still train.
    """

    def __init__(self, conv: nn.Conv2d, norm: nn.BatchNorm2d) -> None:
        super().__init__()
        self.conv = conv
        self.norm = norm
        self.folded: tuple[Tensor, Tensor] | None = None

    @property
    def pads_with_zeros(self) -> bool:
        return self.conv.padding_mode == "zeros" and not isinstance(self.conv.padding, str)

    def fold(self, dtype: torch.dtype) -> None:
        conv, norm = self.conv, self.norm
        assert norm.running_mean is not None and norm.running_var is not None
        scale = norm.weight * torch.rsqrt(norm.running_var + norm.eps)
        offset = -norm.running_mean if conv.bias is None else conv.bias - norm.running_mean
        weight = (conv.weight * scale.view(-1, 1, 1, 1)).to(dtype, memory_format=torch.channels_last)
        self.folded = weight, (norm.bias + offset * scale).to(dtype)

    def forward(self, images: Tensor) -> Tensor:
        assert self.folded is not None
        return self.conv._conv_forward(images, *self.folded)


def folded_convs(network: nn.Module) -> list[FoldedConv]:
    return [layer for layer in network.modules() if isinstance(layer, FoldedConv)]


def split(network: nn.Module, layer: str | None = None) -> tuple[nn.Module, nn.Module]:
    """`network` as a trunk that ends before `layer` and a tail, both sharing its parameters, with BatchNorm folded.

    The trunk is empty without a `layer`, and for a network that torch.fx cannot trace.
    """
    if layer is None and not any(type(part) is nn.BatchNorm2d for part in network.modules()):
        return nn.Identity(), network
    try:
        traced = fx.symbolic_trace(network)
    except Exception:  # Tracing fails in many ways on data-dependent control flow.
        return nn.Identity(), network
    cut = _cut_before(traced.graph, layer) if layer else None
    if cut is None:
        return nn.Identity(), _fold(traced)
    nodes = list(traced.graph.nodes)
    boundary = nodes.index(cut) + 1
    trunk, tail = fx.Graph(), fx.Graph()
    in_trunk: dict[fx.Node, fx.Node] = {}
    for node in nodes[:boundary]:
        in_trunk[node] = trunk.node_copy(node, in_trunk.__getitem__)
    trunk.output(in_trunk[cut])
    in_tail = {cut: tail.placeholder("activations")}
    for node in nodes[boundary:]:
        in_tail[node] = tail.node_copy(node, in_tail.__getitem__)
    return _fold(fx.GraphModule(traced, trunk)), _fold(fx.GraphModule(traced, tail))


def _cut_before(graph: fx.Graph, layer: str) -> fx.Node | None:
    """The last node before `layer` whose value is all that the rest of the graph needs."""
    cut = None
    waiting: dict[fx.Node, set[fx.Node]] = {}
    for node in graph.nodes:
        if node.op in ("call_module", "get_attr") and f"{node.target}.".startswith(f"{layer}."):
            return cut
        for source in node.all_input_nodes:
            waiting[source].discard(node)
        waiting[node] = set(node.users)
        waiting = {source: users for source, users in waiting.items() if users}
        if list(waiting) == [node] and node.op != "placeholder":
            cut = node
    return None


def _fold(traced: fx.GraphModule) -> fx.GraphModule:
    for node in list(traced.graph.find_nodes(op="call_module")):
        norm, source = traced.get_submodule(node.target), next(iter(node.all_input_nodes), None)
        if type(norm) is not nn.BatchNorm2d or not (norm.affine and norm.track_running_stats):
            continue
        if source is None or source.op != "call_module" or len(source.users) > 1:
            continue
        conv = traced.get_submodule(source.target)
        if type(conv) is nn.Conv2d:
            source.target = f"folded_{source.name}"
            traced.add_submodule(source.target, FoldedConv(conv, norm))
            node.replace_all_uses_with(source)
            traced.graph.erase_node(node)
    traced.recompile()
    return traced.eval()
