"""From a layer's tokens to vectors."""

from typing import NamedTuple

import torch
from torch import Tensor

from grovr.core.checks import check_number


class Tokens(NamedTuple):
    """`present` marks what is not padding, and `content` the patches or words among that."""

    states: Tensor
    present: Tensor
    content: Tensor


def pool(tokens: Tokens, pooling: str) -> Tensor:
    states, weights = tokens.states, tokens.present.to(tokens.states.dtype)
    counts = weights.sum(1, keepdim=True).clamp(min=1)
    match pooling:
        case "tokens":
            return states[tokens.content]
        case "first":
            return states[:, 0]
        case "last":
            return states[torch.arange(len(states)), counts[:, 0].long() - 1]
        case "max":
            return states.masked_fill(~tokens.present[:, :, None], -1e9).amax(1)
        case "mean_sqrt_len":
            counts = counts.sqrt()
        case "weightedmean":
            weights = weights * weights.cumsum(1)
            counts = weights.sum(1, keepdim=True).clamp(min=1)
    return (weights[:, None] @ states)[:, 0] / counts


def layer_number(layer: int | None, depth: int) -> int:
    """0 is the input to the first block, and -1 the last block's output."""
    if layer is None:
        return depth
    check_number("layer", layer, -depth - 1, depth, whole=True)
    return layer % (depth + 1)
