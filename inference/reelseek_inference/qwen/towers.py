"""Qwen2-VL's two towers, rebuilt from transformers' modules for one forward pass with nothing to generate.

A layer is given the sum so far and the last layer's addition apart, so that the adding fuses with its first norm.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from reelseek_inference.qwen.patches import MERGE


class VisionLayer(nn.Module):
    def __init__(self, stock: Any) -> None:
        super().__init__()
        self.norm1, self.qkv, self.out = stock.norm1, stock.attn.qkv, stock.attn.proj
        self.norm2, self.mlp, self.heads = stock.norm2, stock.mlp, stock.attn.num_heads

    def forward(self, x: Tensor, added: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor]:
        x = x + added
        q, k, v = self.qkv(self.norm1(x)).unflatten(-1, (3, self.heads, -1)).unbind(2)
        q, k, v = (part.transpose(1, 2) for part in (_rotate(q, cos, sin), _rotate(k, cos, sin), v))
        x = x + self.out(functional.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2))
        return x, self.mlp(self.norm2(x))


class VisionTower(nn.Module):
    """Patches to tokens. Each pair of frames attends only to itself, so pairs are a batch with no mask."""

    frequencies: Tensor

    def __init__(self, stock: Any) -> None:
        super().__init__()
        # The convolution's stride is its size, which makes it a matrix product.
        self.embedding = nn.Parameter(stock.patch_embed.proj.weight.flatten(1), requires_grad=False)
        self.layers = nn.ModuleList(map(VisionLayer, stock.blocks))
        self.norm, self.merger = stock.merger.ln_q, stock.merger.mlp
        size = stock.config.embed_dim // stock.config.num_heads // 2
        self.register_buffer("frequencies", _frequencies(10_000, size, self.embedding.device))

    def forward(self, patches: Tensor, places: Tensor) -> Tensor:
        cos, sin = _turns((places[..., None] * self.frequencies).flatten(1))
        x = functional.linear(patches, self.embedding)
        added = torch.zeros_like(x)
        for layer in self.layers:
            x, added = layer(x, added, cos, sin)
        tokens: Tensor = self.merger(self.norm(x + added).reshape(-1, x.shape[-1] * MERGE**2))
        return tokens


class LanguageLayer(nn.Module):
    prefixes: Tensor
    """The queries, keys and values of every prefix's tokens."""

    def __init__(self, stock: Any, prefix_tokens: int) -> None:
        super().__init__()
        attention, mlp = stock.self_attn, stock.mlp
        self.heads = [attention.num_heads, attention.num_key_value_heads, attention.num_key_value_heads]
        self.norm1, self.norm2 = stock.input_layernorm, stock.post_attention_layernorm
        self.qkv, self.out = _fused(attention.q_proj, attention.k_proj, attention.v_proj), attention.o_proj
        self.gate_up, self.down = _fused(mlp.gate_proj, mlp.up_proj), mlp.down_proj
        self.register_buffer("prefixes", self.out.weight.new_zeros(prefix_tokens, sum(self.heads), attention.head_dim))

    def project(self, x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        qkv = self.qkv(self.norm1(x)).unflatten(-1, (sum(self.heads), -1))
        is_value = torch.arange(sum(self.heads), device=x.device)[:, None] >= sum(self.heads[:2])
        return torch.where(is_value, qkv, _rotate(qkv, cos, sin))

    def forward(
        self, x: Tensor, added: Tensor, cos: Tensor, sin: Tensor, grid: Tensor, cells: Tensor
    ) -> tuple[Tensor, Tensor]:
        x = x + added
        # Only attention sees a row for each prompt. The matrix products, where the time goes, see no padding.
        rows = torch.cat([self.prefixes, self.project(x, cos, sin)])[grid]
        q, k, v = torch.split(rows.transpose(1, 2), self.heads, 1)
        attended = functional.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
        x = x + self.out(attended.transpose(1, 2).flatten(2).flatten(0, 1)[cells])
        gate, up = self.gate_up(self.norm2(x)).chunk(2, -1)
        return x, self.down(functional.silu(gate) * up)


class LanguageTower(nn.Module):
    """Packed tokens to one vector a prompt. `packing.Batch` describes the arguments."""

    frequencies: Tensor
    axes: Tensor

    def __init__(self, stock: Any, prefixes: Sequence[Sequence[int]]) -> None:
        """Takes `stock`'s layers one by one, so that the weights are never all in memory twice."""
        super().__init__()
        self.embedding, self.norm = stock.embed_tokens, stock.norm
        count = sum(map(len, prefixes))
        self.layers = nn.ModuleList(LanguageLayer(stock.layers.pop(0), count) for _ in range(len(stock.layers)))
        rope, device = stock.config.rope_parameters, self.embedding.weight.device
        sections = torch.tensor(rope["mrope_section"], device=device)
        self.register_buffer("frequencies", _frequencies(rope["rope_theta"], 2 * int(sections.sum()), device))
        self.register_buffer("axes", torch.repeat_interleave(sections))
        start = 0
        for ids in prefixes:
            self._remember(torch.tensor(ids, device=device), start)
            start += len(ids)

    def forward(
        self, seen: Tensor, ids: Tensor, positions: Tensor, grid: Tensor, cells: Tensor, lasts: Tensor
    ) -> Tensor:
        cos, sin = self._turns(positions)
        x = torch.where(ids[:, None] < 0, seen[(-1 - ids).clamp(min=0)], self.embedding(ids.clamp(min=0)))
        added = torch.zeros_like(x)
        for layer in self.layers:
            x, added = layer(x, added, cos, sin, grid, cells)
        return functional.normalize(self.norm(x[lasts] + added[lasts]).float())

    def _turns(self, positions: Tensor) -> tuple[Tensor, Tensor]:
        return _turns(positions.T[:, self.axes] * self.frequencies)

    @torch.no_grad()
    def _remember(self, ids: Tensor, start: int) -> None:
        order = torch.arange(len(ids), device=ids.device)
        cos, sin = self._turns(order.expand(3, -1))
        x = self.embedding(ids)
        added = torch.zeros_like(x)
        for layer in self.layers:
            assert isinstance(layer, LanguageLayer)
            layer.prefixes[start + order] = layer.project(x + added, cos, sin)
            x, added = layer(x, added, cos, sin, start + order[None], order)


def _fused(*parts: nn.Linear) -> nn.Linear:
    fused = nn.Linear(parts[0].in_features, sum(p.out_features for p in parts), parts[0].bias is not None, "meta")
    for name, _ in list(fused.named_parameters()):
        setattr(fused, name, nn.Parameter(torch.cat([getattr(part, name) for part in parts]), requires_grad=False))
    return fused


def _frequencies(base: float, size: int, device: torch.device) -> Tensor:
    frequencies: Tensor = 1 / base ** (torch.arange(0, size, 2, device=device) / size)
    return frequencies


def _turns(angles: Tensor) -> tuple[Tensor, Tensor]:
    """The factors of `_rotate`, the same for every head."""
    cos, sin = angles.cos()[:, None], angles.sin()[:, None]
    return torch.cat([cos, cos], -1), torch.cat([-sin, sin], -1)


def _rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    return (x * cos + torch.unflatten(x, -1, (2, -1)).flip(-2).flatten(-2) * sin).to(x.dtype)
