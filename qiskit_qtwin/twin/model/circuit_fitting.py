"""Fitting the default: heads first, then the circuit that feeds them, then both together.

Trained from scratch behind a circuit, the heads end with a larger error and take longer. So they
first learn from the reading's direction itself, which also shows what the circuit must carry.
"""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ...linalg import amplitude_angles
from ...nn.progress import Stages
from ...nn.training import one_thread, seeded, train
from .cases import Cases
from .circuits import MOST_READ_QUBITS
from .fitting import Recipe, Trained, fit_network, train_network
from .loading import ActiveSubspace, linear_readout
from .networks import Architecture
from .residual_network import ResidualNetwork

# The spread is the RMS length, in radians, by which a direction moves the loading angles. A wide
# one stands out of shot noise, and a narrow one is read back more exactly. It starts here and is
# halved until the heads can hardly tell the difference.
_WIDEST_SPREAD = 0.8
_MOST_HALVINGS = 6
# How far the heads' squared outputs may move, as a share of their squared validation error, by the
# coordinates left out and by the readout. Tuning undoes most of a Hilbert–Schmidt state's
# distortion, which has few dimensions.
_TOLERANCE = 0.03
_TOLERANCE_OF_PAIR = 0.15
# On a device, shot noise costs about this share of the residual anyway.
_TOLERANCE_UNDER_NOISE = 0.05
# The readout of an exact circuit is regularised as if by this noise, times the squared spread.
_READOUT_NOISE = 0.005
# The angles are trained for the shot noise of ``run_on``'s 4,096 shots.
_SHOT_NOISE = 1 / 64
_ANGLE_STEPS = 150
_ANGLE_RATE = 0.1
# Rows for each string that the readout weighs, and rows on which the heads are compared.
_ROWS_PER_STRING = 16
_COMPARED_ROWS = 512
# Tuning: its share of the steps that the heads took, and of their learning rate.
_TUNING_STEPS = 0.2
_TUNING_RATE = 0.3
_TUNING_SLACK = 0.05
# Under noise the heads have much to learn again, and their first training needs less polish.
_FIRST_STEPS_UNDER_NOISE = 0.4
_STEPS_UNDER_NOISE = 0.6
# The angles' and the encoder's share of the heads' learning rate, for each radian of spread.
_ANGLE_SHARE = 0.15
_ENCODER_SHARE = 0.1
# Up to this width a step costs about the same; each further qubit makes it about four times dearer.
_CHEAP_QUBITS = 6


def fit_with_circuit(plan: Architecture, cases: Cases, recipe: Recipe, stages: Stages) -> Trained:
    """Fit the default's network. Its classical counterpart gets the same steps, with no circuit."""
    is_noisy = bool(plan.encoding and (recipe.noise or not recipe.engine.exact))
    steps = math.ceil(_FIRST_STEPS_UNDER_NOISE * recipe.steps) if is_noisy else recipe.steps
    first = fit_network(replace(plan, encoding=None), cases, replace(recipe, steps=steps), stages)
    network = first.network
    assert isinstance(network, ResidualNetwork)
    if is_noisy:
        steps = math.ceil(_STEPS_UNDER_NOISE * recipe.steps)
        rate = recipe.learning_rate
    else:
        steps = math.ceil(_TUNING_STEPS * first.kept_step)
        rate = _TUNING_RATE * recipe.learning_rate
    shares = {}
    if plan.encoding:
        with seeded(recipe.seed + 2), one_thread(), torch.no_grad():
            network, spread = _Insertion(first, cases, recipe, is_noisy).network(plan)
        # The members share the encoder, so no case would be left to notice that it overfits.
        network.encoder.requires_grad_(is_noisy and network.architecture.registers > 1)
        shares = {"circuit.weight": _ANGLE_SHARE * spread, "encoder": _ENCODER_SHARE * spread}
        width = min(network.architecture.num_qubits, MOST_READ_QUBITS)
        steps //= 4 ** max(width - _CHEAP_QUBITS, 0)
    tuned = train_network(
        network,
        cases,
        replace(recipe, steps=max(steps, 1), learning_rate=rate, patience=1.0),
        stages("Training with the circuit" if plan.encoding else "Tuning"),
        rate_shares=shares,
        slack=_TUNING_SLACK,
    )
    return first.followed_by(tuned)


class _Insertion:
    """Puts a circuit before trained heads, so that they give nearly what they gave without it."""

    def __init__(self, first: Trained, cases: Cases, recipe: Recipe, is_noisy: bool) -> None:
        assert isinstance(first.network, ResidualNetwork)
        self._heads = first.network
        self._recipe = recipe
        self._is_noisy = is_noisy
        rng = np.random.default_rng(recipe.seed)
        rows = rng.permutation(len(cases.inputs))[: _ROWS_PER_STRING << MOST_READ_QUBITS]
        encoded = torch.from_numpy(self._heads.encode(cases.as_measured(rows, rng)[0])).float()
        self._directions = encoded[:, :-1]
        self._subspace = ActiveSubspace.of(self._heads, encoded)
        self._compared = encoded[:_COMPARED_ROWS]
        self._outputs = self._heads(self._compared).mean(0)
        self._membership = cases.membership
        self._errors = first.kept_errors

    def network(self, plan: Architecture) -> tuple[ResidualNetwork, float]:
        """Return the network with its circuit, and the spread of its loading angles."""
        network = self._with_heads(self._narrowest(plan))
        assert network.circuit is not None
        subspace = self._subspace.leading(network.circuit.in_features)
        sample = subspace.around(self._directions, _ROWS_PER_STRING * network.circuit.out_features)
        spread = _WIDEST_SPREAD
        _set_encoder(network, subspace, spread)
        if not self._recipe.frozen:
            steps = min(_ANGLE_STEPS, math.ceil(_TUNING_STEPS * self._recipe.steps))
            _train_angles(network, subspace, sample[: len(sample) // 2], steps)
        if self._is_noisy:
            _set_readout(network, subspace, sample, _SHOT_NOISE)
            return network, spread
        tolerance = _TOLERANCE_OF_PAIR if network.architecture.registers > 1 else _TOLERANCE
        best = self._projected_outputs(subspace)
        for halvings in range(_MOST_HALVINGS + 1):
            spread = _WIDEST_SPREAD / 2**halvings
            _set_encoder(network, subspace, spread)
            _set_readout(network, subspace, sample, _READOUT_NOISE * spread**2)
            if self._within(network(self._compared).mean(0) - best, tolerance * self._errors):
                break
        return network, spread

    def _narrowest(self, plan: Architecture) -> Architecture:
        """Return the plan with the smallest state that carries what the heads depend on."""
        widths = [plan.num_qubits] if plan.num_qubits <= MOST_READ_QUBITS else []
        if self._recipe.may_widen:
            widths = list(range(plan.num_qubits // 2 + 1, MOST_READ_QUBITS + 1))
        allowed = _TOLERANCE_UNDER_NOISE if self._is_noisy else _TOLERANCE * self._errors
        for candidate in [plan, *(replace(plan, registers=1, num_qubits=n) for n in widths)]:
            angles = (1 << candidate.num_qubits // candidate.registers) - 1
            outputs = self._projected_outputs(self._subspace.leading(angles))
            if angles >= plan.channels or self._within(outputs - self._outputs, allowed):
                break
        return candidate

    def _projected_outputs(self, subspace: ActiveSubspace) -> Tensor:
        directions, sizes = self._compared[:, :-1], self._compared[:, -1:]
        return self._heads(torch.hstack([subspace.project(directions), sizes])).mean(0)

    def _within(self, changes: Tensor, allowed: np.ndarray | float) -> bool:
        """Return whether each quantity's mean squared change is allowed."""
        return bool((changes.square().mean(0).numpy() @ self._membership <= allowed).all())

    def _with_heads(self, plan: Architecture) -> ResidualNetwork:
        """Return a network with a fresh circuit, whose heads give no weight to single strings."""
        network = ResidualNetwork(plan).float()
        weights = self._heads.state_dict()
        directions, rest = weights["heads.0"].tensor_split([plan.channels], dim=1)
        strings = network.readout.shape[1] - plan.channels
        unread = directions.new_zeros(plan.members, strings, plan.hidden[0])
        weights["heads.0"] = torch.cat([directions, unread, rest], dim=1)
        network.load_state_dict(weights, strict=False)
        return network


def _set_encoder(network: ResidualNetwork, subspace: ActiveSubspace, spread: float) -> None:
    """Load about the vector of equal entries, where all angles move the state equally fast."""
    loaded = subspace.axes.shape[1]
    network.encoder[:-1, :loaded] = spread / math.sqrt(loaded) * subspace.axes
    network.encoder[-1] = torch.from_numpy(amplitude_angles(np.ones(network.encoder.shape[1] + 1)))


def _set_readout(
    network: ResidualNetwork, subspace: ActiveSubspace, directions: Tensor, noise: float
) -> None:
    """Give the heads an estimate of the direction and, where there is room, each centred string."""
    strings = network.measure(directions)
    channels = directions.shape[1]
    network.readout[:, :channels] = linear_readout(strings, subspace.project(directions), noise)
    if network.readout.shape[1] > channels:
        network.readout[:-1, channels:] = torch.eye(strings.shape[1])
        network.readout[-1, channels:] = -strings.mean(0)


def _train_angles(
    network: ResidualNetwork, subspace: ActiveSubspace, directions: Tensor, steps: int
) -> None:
    """Turn the ring layers so that a few thousand shots say most of what the heads depend on."""
    assert network.circuit is not None
    wanted = directions @ subspace.axes * subspace.importance.sqrt()

    def loss() -> Tensor:
        strings = network.measure(directions)
        readout = linear_readout(strings.detach(), wanted, _SHOT_NOISE)
        distortion = (strings @ readout[:-1] + readout[-1] - wanted).square().sum(1).mean()
        return distortion + _SHOT_NOISE**2 * readout[:-1].square().sum()

    with torch.enable_grad():
        train(network, torch.optim.Adam(network.circuit.parameters(), _ANGLE_RATE), loss, steps)
