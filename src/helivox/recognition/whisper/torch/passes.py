"""Whisper's forward passes, on transformers' modules. None branches on the values of a tensor."""

from collections.abc import Mapping
from typing import Any

import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

type Tensor = Any


def fused_attention() -> Any:
    """A context without cuDNN's, which takes a good part of a second to plan for each new shape."""
    return sdpa_kernel(
        [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    )


def encode(encoder: Any, features: Tensor) -> Tensor:
    """transformers' encoder, less its demand for 30 s. Features are (batch, band, frame).

    The output still lacks the final norm.
    """
    hidden = functional.gelu(encoder.conv2(functional.gelu(encoder.conv1(features))))
    hidden = hidden.mT.contiguous() + encoder.embed_positions.weight[: hidden.shape[2]]
    for layer in encoder.layers:
        hidden = layer(hidden, None)
    return hidden


def remember(decoder: Any, states: Tensor, heard: Tensor, rows: Tensor) -> None:
    """Put the keys and values of the encoder's `states` into `rows` of `heard`.

    That is shaped (layer, key or value, row, head, position, width).
    """
    for layer, caches in zip(decoder.layers, heard, strict=True):
        for cache, new in zip(caches, _keys_and_values(layer.encoder_attn, states), strict=True):
            cache[:, :, : states.shape[1]].index_copy_(0, rows, new)


def decode(
    decoder: Any,
    tokens: Tensor,
    positions: Tensor,
    places: Tensor,
    said: Tensor,
    sees: Tensor,
    heard: Tensor,
    hears: Tensor,
    timing_heads: Mapping[int, list[int]],
) -> tuple[Tensor, Tensor]:
    """A few more tokens for each row, shaped (row, token), whose keys go to `places` of `said`.

    `sees` (row, token, place) says which places each token attends to. So the tokens may be the
    next of a prompt, or one for each beam, and beams need not copy their past. `hears` (row,
    position) does the same for `heard`. Returns the hidden states, and the scores of the
    `timing_heads`, shaped (row, head, token, position).
    """
    hidden = decoder.embed_tokens(tokens) + decoder.embed_positions.weight[positions]
    own_bias, heard_bias = _bias(sees[:, None], hidden), _bias(hears[:, None, None], hidden)
    places = places[:, None, :, None].expand(-1, said.shape[3], -1, said.shape[5])
    scores = []
    for number, layer in enumerate(decoder.layers):
        attention, normed = layer.self_attn, layer.self_attn_layer_norm(hidden)
        for cache, new in zip(said[number], _keys_and_values(attention, normed), strict=True):
            cache.scatter_(2, places, new)
        queries = _heads(attention, attention.q_proj(normed))
        hidden = hidden + _attend(attention, queries, said[number], own_bias)

        attention = layer.encoder_attn
        queries = _heads(attention, attention.q_proj(layer.encoder_attn_layer_norm(hidden)))
        hidden = hidden + _attend(attention, queries, heard[number], heard_bias)
        for head in timing_heads.get(number, ()):
            scores.append(queries[:, head] @ heard[number, 0, :, head].mT)

        hidden = hidden + layer.fc2(layer.activation_fn(layer.fc1(layer.final_layer_norm(hidden))))
    return decoder.layer_norm(hidden), torch.stack(scores, 1) * said.shape[5] ** -0.5


def _heads(attention: Any, states: Tensor) -> Tensor:
    return states.unflatten(2, (attention.num_heads, -1)).transpose(1, 2)


def _keys_and_values(attention: Any, states: Tensor) -> tuple[Tensor, Tensor]:
    return _heads(attention, attention.k_proj(states)), _heads(attention, attention.v_proj(states))


def _attend(attention: Any, queries: Tensor, cache: Tensor, bias: Tensor) -> Tensor:
    mixed = functional.scaled_dot_product_attention(queries, cache[0], cache[1], bias)
    return attention.out_proj(mixed.transpose(1, 2).flatten(2))


def _bias(allowed: Tensor, like: Tensor) -> Tensor:
    return like.new_zeros(allowed.shape).masked_fill_(~allowed, -torch.inf)
