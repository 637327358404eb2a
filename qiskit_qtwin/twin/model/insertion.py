"""Putting a circuit before trained heads, so that they give nearly what they gave without it."""

import copy
import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ...linalg import amplitude_angles
from ...nn.training import train
from .cases import Cases
from .circuits import MOST_READ_QUBITS
from .fitting import Recipe
from .loading import ActiveSubspace, linear_readout
from .networks import Architecture
from .residual_network import ResidualNetwork

# The spread is the RMS length, in radians, by which a direction moves the loading angles. A wide
# one stands out of shot noise, and a narrow one is read back with less distortion.
WIDEST_SPREAD = 0.8
_MOST_HALVINGS = 14
# The readout of an exact circuit is regularised as if by this noise, times the squared spread.
_READOUT_NOISE = 0.005
# That of a Z string at ``run_on``'s 4,096 shots.
_SHOT_NOISE = 1 / 64
# The two dozen angles settle in this many steps; a short fit gives them this share of its own.
_ANGLE_STEPS = 150
_ANGLE_STEP_SHARE = 0.2
_ANGLE_RATE = 0.1
# Rows for each string that the readout weighs, and rows on which the heads are compared.
_ROWS_PER_STRING = 16
_COMPARED_ROWS = 512


class Insertion:
    """A network with a circuit, in double precision, whose heads were trained without one.

    Its ring layers are trained, and its readout is fitted for the widest spread under shot noise.
    Its state is the smallest that carries what the heads depend on.

    Args:
        heads: The network with no circuit.
        cases: What the heads learned.
        recipe: How.
        allowed: The mean squared change in each quantity's coefficients that the coordinates which
            are not loaded may make.

    Attributes:
        network: The result.
        spread: That of its loading angles.
    """

    def __init__(
        self,
        heads: ResidualNetwork,
        cases: Cases,
        recipe: Recipe,
        allowed: np.ndarray | float,
    ) -> None:
        self._heads = copy.deepcopy(heads).double()
        self._membership = cases.membership
        rng = np.random.default_rng(recipe.seed)
        rows = rng.permutation(len(cases.inputs))[: _ROWS_PER_STRING << MOST_READ_QUBITS]
        encoded = torch.from_numpy(self._heads.encode(cases.as_measured(rows, rng)[0]))
        self._compared = encoded[:_COMPARED_ROWS]
        subspace = ActiveSubspace.of(self._heads, encoded)

        plan = replace(heads.architecture, encoding="direction")
        outputs = self._heads(self._compared).mean(0)
        for candidate in _states(plan, recipe.may_widen):
            angles = (1 << candidate.num_qubits // candidate.registers) - 1
            self._subspace = subspace.leading(angles)
            self._best = self._projected_outputs()
            if angles >= plan.channels or self._within(self._best - outputs, allowed):
                break
        self.network = self._with_heads(candidate)
        strings = len(self.network.readout) - 1
        self._sample = self._subspace.around(encoded[:, :-1], _ROWS_PER_STRING * strings)

        self._set_encoder(WIDEST_SPREAD)
        if not recipe.frozen:
            self._train_angles(min(_ANGLE_STEPS, math.ceil(_ANGLE_STEP_SHARE * recipe.steps)))
        self._set_readout(_SHOT_NOISE)

    def narrow(self, allowed: np.ndarray) -> None:
        """Halve the spread until the readout changes each quantity's coefficients this little."""
        for halvings in range(_MOST_HALVINGS + 1):
            self._set_encoder(WIDEST_SPREAD / 2**halvings)
            self._set_readout(_READOUT_NOISE * self.spread**2)
            if self._within(self.network(self._compared).mean(0) - self._best, allowed):
                return

    def _projected_outputs(self) -> Tensor:
        directions = self._subspace.project(self._compared[:, :-1])
        return self._heads(torch.hstack([directions, self._compared[:, -1:]])).mean(0)

    def _within(self, changes: Tensor, allowed: np.ndarray | float) -> bool:
        return bool((changes.square().mean(0).numpy() @ self._membership <= allowed).all())

    def _with_heads(self, plan: Architecture) -> ResidualNetwork:
        """Return a network with a fresh circuit, whose heads give no weight to single strings."""
        network = ResidualNetwork(plan).double()
        weights = self._heads.state_dict()
        directions, rest = weights["heads.0"].tensor_split([plan.channels], dim=1)
        strings = network.readout.shape[1] - plan.channels
        unread = directions.new_zeros(plan.members, strings, plan.hidden[0])
        weights["heads.0"] = torch.cat([directions, unread, rest], dim=1)
        network.load_state_dict(weights, strict=False)
        return network

    def _set_encoder(self, spread: float) -> None:
        """Load about the vector of equal entries, where all angles move the state equally fast."""
        self.spread = spread
        encoder = self.network.encoder
        loaded = len(self._subspace.importance)
        encoder[:-1, :loaded] = spread / math.sqrt(loaded) * self._subspace.axes
        encoder[-1] = torch.from_numpy(amplitude_angles(np.ones(encoder.shape[1] + 1)))

    def _set_readout(self, noise: float) -> None:
        """Give the heads an estimate of the direction and, where there is room, each string."""
        readout = self.network.readout
        strings = self.network.measure(self._sample)
        channels = self._sample.shape[1]
        readout[:, :channels] = linear_readout(strings, self._subspace.project(self._sample), noise)
        if readout.shape[1] > channels:
            readout[:-1, channels:] = torch.eye(strings.shape[1])
            readout[-1, channels:] = -strings.mean(0)

    def _train_angles(self, steps: int) -> None:
        """Turn the ring layers so that a few thousand shots say most of what the heads need."""
        network = self.network
        assert network.circuit is not None
        directions = self._sample[: min(len(self._sample) // 2, _COMPARED_ROWS)]
        wanted = directions @ self._subspace.axes * self._subspace.importance.sqrt()

        def loss() -> Tensor:
            strings = network.measure(directions)
            readout = linear_readout(strings.detach(), wanted, _SHOT_NOISE)
            distortion = (strings @ readout[:-1] + readout[-1] - wanted).square().sum(1).mean()
            return distortion + _SHOT_NOISE**2 * readout[:-1].square().sum()

        with torch.enable_grad():
            train(network, torch.optim.Adam(network.circuit.parameters(), _ANGLE_RATE), loss, steps)


def _states(plan: Architecture, may_widen: bool) -> list[Architecture]:
    """Return the states to try, each of which carries more numbers than the one before."""
    if may_widen:
        widths = list(range(plan.num_qubits // 2 + 1, MOST_READ_QUBITS + 1))
    else:
        widths = [plan.num_qubits] if plan.num_qubits <= MOST_READ_QUBITS else []
    return [plan] + [replace(plan, registers=1, num_qubits=width) for width in widths]
