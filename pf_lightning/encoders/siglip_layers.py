"""SigLIP's layers, under the names of its published weights. Importing transformers for them would take seconds."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pf_lightning.core.errors import InputError

_GELU_APPROXIMATIONS = {"gelu_pytorch_tanh": "tanh", "gelu_new": "tanh", "gelu": "none"}


@dataclass(frozen=True)
class Shape:
    """A tower's section of config.json, which leaves out the values that are these defaults."""

    hidden_size: int = 768
    intermediate_size: int = 3072
    num_hidden_layers: int = 12
    num_attention_heads: int = 12
    layer_norm_eps: float = 1e-6
    image_size: int = 224
    patch_size: int = 16
    hidden_act: str = "gelu_pytorch_tanh"

    def __post_init__(self) -> None:
        if self.hidden_act not in _GELU_APPROXIMATIONS:
            raise InputError(f"this SigLIP model has the activation {self.hidden_act}: write an Encoder for it")

    def norm(self) -> nn.LayerNorm:
        return nn.LayerNorm(self.hidden_size, self.layer_norm_eps)


class Block(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.layer_norm1, self.self_attn = shape.norm(), _Attention(shape)
        self.layer_norm2, self.mlp = shape.norm(), _Perceptron(shape)

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = tokens + self.self_attn(self.layer_norm1(tokens))
        return tokens + self.mlp(self.layer_norm2(tokens))


class ImageTower(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        width, patch = shape.hidden_size, shape.patch_size
        places = nn.Embedding((shape.image_size // patch) ** 2, width)
        self.embeddings = nn.ModuleDict(
            {"patch_embedding": nn.Conv2d(3, width, patch, patch), "position_embedding": places}
        )
        self.encoder = nn.ModuleDict({"layers": nn.ModuleList(Block(shape) for _ in range(shape.num_hidden_layers))})
        self.post_layernorm = shape.norm()
        self.head = _PoolingHead(shape)

    def tokens(self, images: Tensor) -> Tensor:
        """(batch, patches, dim)."""
        tokens = self.embeddings["patch_embedding"](images).flatten(2).transpose(1, 2)
        tokens = tokens + self.embeddings["position_embedding"].weight
        for block in self.encoder["layers"].children():
            tokens = block(tokens)
        return self.post_layernorm(tokens)

    def forward(self, images: Tensor) -> Tensor:
        tokens = self.tokens(images)
        return self.head(tokens, tokens.new_ones(len(tokens), 1, tokens.shape[1]))[:, 0]


class _PoolingHead(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.probe = nn.Parameter(torch.empty(1, 1, shape.hidden_size))
        self.attention = nn.MultiheadAttention(shape.hidden_size, shape.num_attention_heads, batch_first=True)
        self.layernorm, self.mlp = shape.norm(), _Perceptron(shape)

    def forward(self, tokens: Tensor, weights: Tensor) -> Tensor:
        """(batch, rows, dim), with the attention weighted by each row of (batch, rows, tokens) in turn."""
        mask = weights.log().repeat_interleave(self.attention.num_heads, 0)
        probes = self.probe.expand(*weights.shape[:2], -1)
        pooled = self.attention(probes, tokens, tokens, attn_mask=mask, need_weights=False)[0]
        return pooled + self.mlp(self.layernorm(pooled))


class _Attention(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.heads, width = shape.num_attention_heads, shape.hidden_size
        self.k_proj, self.v_proj, self.q_proj, self.out_proj = (nn.Linear(width, width) for _ in range(4))

    def forward(self, tokens: Tensor) -> Tensor:
        layers = (self.q_proj, self.k_proj, self.v_proj)
        query, key, value = (layer(tokens).unflatten(2, (self.heads, -1)).transpose(1, 2) for layer in layers)
        return self.out_proj(F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2))


class _Perceptron(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.fc1 = nn.Linear(shape.hidden_size, shape.intermediate_size)
        self.fc2 = nn.Linear(shape.intermediate_size, shape.hidden_size)
        self.activation = nn.GELU(_GELU_APPROXIMATIONS[shape.hidden_act])

    def forward(self, tokens: Tensor) -> Tensor:
        return self.fc2(self.activation(self.fc1(tokens)))
