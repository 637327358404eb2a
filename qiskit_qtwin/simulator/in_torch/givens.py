"""Orthogonal layers in plain torch, as ``in_torch.statevector`` does for other circuits."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from ..givens import Subspace
from .statevector import ones_for_rows


class Rounds(NamedTuple):
    """The gates, in rounds that turn no amplitude twice. Shapes are (rounds, amplitudes).

    Attributes:
        partners: The amplitude that each is mixed with.
        angles: Its angle's place in (0, −θ₁, θ₁, −θ₂, θ₂, …).
    """

    partners: np.ndarray
    angles: np.ndarray


_rounds: WeakKeyDictionary[Subspace, Rounds] = WeakKeyDictionary()


def rounds_of(subspace: Subspace) -> Rounds:
    """Return a subspace's gates, each in the earliest round that can take it."""
    if subspace not in _rounds:
        kinds = subspace.kinds
        coupled = subspace.coupled
        depths = np.zeros(subspace.dimension, np.intp)
        own_round = np.zeros((len(kinds), 1, 1), np.intp)
        for gate, kind in enumerate(kinds):
            own_round[gate] = depth = depths[coupled[kind]].max(initial=0)
            depths[coupled[kind]] = depth + 1
        partners = np.tile(np.arange(subspace.dimension), (depths.max(), 1))
        angles = np.zeros_like(partners)
        pairs = coupled[kinds]
        partners[own_round, pairs] = pairs[..., ::-1]
        angles[own_round, pairs] = 1 + np.arange(2 * len(kinds)).reshape(-1, 1, 2)
        _rounds[subspace] = Rounds(partners, angles)
    return _rounds[subspace]


def run_rotations(subspace: Subspace, inputs: Tensor, angles: Tensor) -> Tensor:
    """Return what ``givens.Rotation`` does, for inputs (…, in_features) and angles like them."""
    partners, places = (torch.as_tensor(one, device=inputs.device) for one in rounds_of(subspace))
    signed = pad(torch.stack([-angles, angles], -1).flatten(), (1, 0))
    by_round = signed[places]
    signs = np.ones(subspace.dimension)
    signs[subspace.negated] = -1
    state = pad(inputs, (0, subspace.dimension - subspace.in_features))
    state = state * inputs.new_tensor(signs) * ones_for_rows(inputs, angles)
    rounds = zip(partners.unbind(), by_round.cos().unbind(), by_round.sin().unbind(), strict=True)
    for partner, cosine, sine in rounds:
        state = cosine * state + sine * state.index_select(-1, partner)
    return state[..., : subspace.out_features]
