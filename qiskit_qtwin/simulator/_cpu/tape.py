"""Gate angles as a straight-line program of inputs and weights, with reverse-mode derivatives."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ...linalg.jit import helper, kernel


class Op(IntEnum):
    """What a node computes: the leaves, then functions of two operands, then those of one."""

    CONSTANT = 0
    INPUT = 1
    WEIGHT = 2
    ADD = 3
    MULTIPLY = 4
    POWER = 5
    SIN = 6
    COS = 7
    TAN = 8
    ASIN = 9
    ACOS = 10
    ATAN = 11
    EXP = 12
    LOG = 13
    ABS = 14
    SIGN = 15


class Tape(NamedTuple):
    """Nodes in the order of evaluation."""

    nodes: np.ndarray
    """Rows of (operation, left, right). A leaf's ``left`` is its column, input or weight."""
    constants: np.ndarray


class TapeBuilder:
    """Collects nodes; equal subexpressions share one. It may continue a finished ``tape``."""

    def __init__(self, tape: Tape | None = None) -> None:
        self._nodes: dict[tuple[int, ...], int] = {}
        self._constants: dict[float, int] = {}
        if tape is not None:
            self._nodes = {tuple(row): node for node, row in enumerate(tape.nodes.tolist())}
            self._constants = {value: place for place, value in enumerate(tape.constants.tolist())}

    def node(self, op: Op, left: int, right: int = 0) -> int:
        """Index of the node ``op(left, right)``."""
        return self._nodes.setdefault((op, left, right), len(self._nodes))

    def constant(self, value: float) -> int:
        """Index of the node that holds ``value``."""
        return self.node(Op.CONSTANT, self._constants.setdefault(value, len(self._constants)))

    def scaled(self, node: int, factor: float) -> int:
        """Index of the node ``factor * node``."""
        return node if factor == 1 else self.node(Op.MULTIPLY, node, self.constant(factor))

    def build(self) -> Tape:
        """The finished tape."""
        nodes = np.array(list(self._nodes), dtype=np.int64).reshape(-1, 3)
        return Tape(nodes, np.array(list(self._constants), dtype=np.float64))


def pruned(tape: Tape, roots: list[int]) -> tuple[Tape, np.ndarray]:
    """Return the tape without what ``roots`` do not need, and the roots' new indices."""
    needed = set(roots)
    for node, (op, left, right) in reversed(list(enumerate(tape.nodes.tolist()))):
        if node in needed and op > Op.WEIGHT:
            needed.update((left, right) if op <= Op.POWER else (left,))
    kept = np.array(sorted(needed), np.int64)
    nodes = tape.nodes[kept]
    has_operands = nodes[:, 0] > Op.WEIGHT
    nodes[has_operands, 1:] = np.searchsorted(kept, nodes[has_operands, 1:])
    return Tape(nodes, tape.constants), np.searchsorted(kept, roots)


@helper
def _function(op: int, x: float) -> tuple[float, float]:
    """Value and derivative of a function of one argument."""
    if op == Op.SIN:
        return np.sin(x), np.cos(x)
    if op == Op.COS:
        return np.cos(x), -np.sin(x)
    if op == Op.TAN:
        return np.tan(x), 1 / (np.cos(x) * np.cos(x))
    if op == Op.ASIN:
        return np.arcsin(x), 1 / np.sqrt(1 - x * x)
    if op == Op.ACOS:
        return np.arccos(x), -1 / np.sqrt(1 - x * x)
    if op == Op.ATAN:
        return np.arctan(x), 1 / (1 + x * x)
    if op == Op.EXP:
        return np.exp(x), np.exp(x)
    if op == Op.LOG:
        return np.log(x), 1 / x
    if op == Op.ABS:
        return abs(x), np.sign(x)
    return np.sign(x), 0.0


@helper
def evaluate(
    tape: Tape, inputs: np.ndarray, weights: np.ndarray, start: int, count: int, values: np.ndarray
) -> None:
    """Fill ``values[node, j]`` for the samples ``start + j``, ``j < count``."""
    nodes = tape.nodes
    for node in range(len(nodes)):
        op, left, right = nodes[node, 0], nodes[node, 1], nodes[node, 2]
        if op == Op.CONSTANT or op == Op.WEIGHT:
            shared = tape.constants[left] if op == Op.CONSTANT else weights[left]
            for j in range(count):
                values[node, j] = shared
        elif op == Op.INPUT:
            for j in range(count):
                values[node, j] = inputs[start + j, left]
        elif op == Op.ADD:
            for j in range(count):
                values[node, j] = values[left, j] + values[right, j]
        elif op == Op.MULTIPLY:
            for j in range(count):
                values[node, j] = values[left, j] * values[right, j]
        elif op == Op.POWER:
            for j in range(count):
                values[node, j] = values[left, j] ** values[right, j]
        else:
            for j in range(count):
                values[node, j] = _function(op, values[left, j])[0]


@helper
def pull_back(
    tape: Tape,
    values: np.ndarray,
    node_grads: np.ndarray,
    start: int,
    count: int,
    input_grads: np.ndarray,
    weight_grads: np.ndarray,
    weight_row: int,
) -> None:
    """Carry ``node_grads[node, j]`` back to the leaves.

    Weight gradients are added to ``weight_row``, or to each sample's own row if that is negative.
    """
    nodes = tape.nodes
    for node in range(len(nodes) - 1, -1, -1):
        op, left, right = nodes[node, 0], nodes[node, 1], nodes[node, 2]
        if op == Op.INPUT:
            for j in range(count):
                input_grads[start + j, left] = node_grads[node, j]
        elif op == Op.WEIGHT and weight_row < 0:
            for j in range(count):
                weight_grads[start + j, left] = node_grads[node, j]
        elif op == Op.WEIGHT:
            total = 0.0
            for j in range(count):
                total += node_grads[node, j]
            weight_grads[weight_row, left] += total
        elif op == Op.ADD:
            for j in range(count):
                node_grads[left, j] += node_grads[node, j]
                node_grads[right, j] += node_grads[node, j]
        elif op == Op.MULTIPLY:
            for j in range(count):
                node_grads[left, j] += node_grads[node, j] * values[right, j]
                node_grads[right, j] += node_grads[node, j] * values[left, j]
        elif op == Op.POWER:
            for j in range(count):
                base, exponent = values[left, j], values[right, j]
                node_grads[left, j] += node_grads[node, j] * exponent * base ** (exponent - 1)
                if base > 0:
                    node_grads[right, j] += node_grads[node, j] * values[node, j] * np.log(base)
        elif op != Op.CONSTANT:
            for j in range(count):
                node_grads[left, j] += node_grads[node, j] * _function(op, values[left, j])[1]


@kernel
def node_values(tape: Tape, inputs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Every node's value for every sample, shape (nodes, samples)."""
    values = np.empty((len(tape.nodes), len(inputs)))
    evaluate(tape, inputs, weights, 0, len(inputs), values)
    return values


@kernel
def leaf_gradients(
    tape: Tape, values: np.ndarray, node_grads: np.ndarray, num_inputs: int, num_weights: int
) -> tuple[np.ndarray, np.ndarray]:
    """The gradients by inputs and weights, from ``node_grads`` by node, which this uses up."""
    count = values.shape[1]
    by_input, by_weight = np.zeros((count, num_inputs)), np.zeros((1, num_weights))
    pull_back(tape, values, node_grads, 0, count, by_input, by_weight, 0)
    return by_input, by_weight[0]
