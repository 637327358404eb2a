"""A V2 estimator on the statevector kernels."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from types import EllipsisType
from typing import NamedTuple

import numpy as np
from qiskit.primitives import BaseEstimatorV2, DataBin, PrimitiveResult, PubResult
from qiskit.primitives.containers.estimator_pub import EstimatorPub, EstimatorPubLike

from ..simulator.statevector import Simulation
from .compiled_circuit import compiled, keyed_observables
from .compiled_results import FinishedJob


class _Block(NamedTuple):
    """A part of a PUB in which every binding meets every observable."""

    values: np.ndarray
    observables: np.ndarray
    evs: np.ndarray
    """A view of the PUB's expectation values, to be filled."""


class CompiledEstimator(BaseEstimatorV2):
    """A V2 estimator of exact expectation values, in place of ``StatevectorEstimator``.

    A circuit is compiled once, across calls, and all its bindings run as one batch. It may hold
    whatever ``StatevectorQNN`` takes.

    Args:
        default_precision: At 0, results are exact whatever precision a call asks for. Above 0,
            Gaussian noise is added, with each PUB's precision as its standard deviation.
        seed: Seeds that noise, which is new for every value and call.
        threads: The most threads to use; by default ``OMP_NUM_THREADS``, or all cores.

    Examples:
        >>> from qiskit.circuit.library import real_amplitudes
        >>> circuit = real_amplitudes(1, reps=0)  # One RY(θ).
        >>> job = CompiledEstimator().run([(circuit, "Z", [[0], [np.pi / 3]])])
        >>> job.result()[0].data.evs.round(6).tolist()
        [1.0, 0.5]
    """

    def __init__(
        self,
        *,
        default_precision: float = 0.0,
        seed: np.random.Generator | int | None = None,
        threads: int | None = None,
    ) -> None:
        self.default_precision = default_precision
        self.threads = threads
        self._rng = np.random.default_rng(seed)

    def run(
        self, pubs: Iterable[EstimatorPubLike], *, precision: float | None = None
    ) -> FinishedJob:
        """Estimate the expectation values of each primitive unified bloc (PUB).

        Args:
            pubs: Each a tuple (circuit, observables, parameter values), broadcast as in Qiskit.
            precision: For PUBs that name none; by default ``default_precision``.

        Returns:
            A job that has finished. Each result's ``data.evs`` has the shape of its PUB.

        Raises:
            ValueError: If a PUB is malformed, or its circuit is not unitary or is too wide.
        """
        precision = self.default_precision if precision is None else precision
        coerced = [EstimatorPub.coerce(pub, precision) for pub in pubs]
        evs = [np.empty(pub.shape) for pub in coerced]
        circuits = {id(pub.circuit): pub.circuit for pub in coerced}
        programs = {key: compiled(circuit) for key, circuit in circuits.items()}
        names = {key: [p.name for p in circuit.parameters] for key, circuit in circuits.items()}
        # The shift rule sends one PUB for each binding; they run together.
        batches = defaultdict(list)
        for pub, target in zip(coerced, evs, strict=True):
            for block in _blocks(pub, names[id(pub.circuit)], target):
                observables = keyed_observables(block.observables.ravel().tolist())
                batches[programs[id(pub.circuit)], observables].append(block)
        for (program, observables), blocks in batches.items():
            rows = [block.values.reshape(_count(block), block.values.shape[-1]) for block in blocks]
            executable = program.expectations(observables)
            batch = np.concatenate(rows)
            _fill(blocks, Simulation(executable, batch, np.empty(0), threads=self.threads).outputs)
        results = [self._result(pub, values) for pub, values in zip(coerced, evs, strict=True)]
        return FinishedJob(PrimitiveResult(results, {"version": 2}))

    def _result(self, pub: EstimatorPub, evs: np.ndarray) -> PubResult:
        noise = pub.precision if self.default_precision else 0.0
        if noise:
            evs += self._rng.normal(0, noise, evs.shape)
        data = DataBin(evs=evs, stds=np.full(evs.shape, noise), shape=evs.shape)
        metadata = {"target_precision": pub.precision, "circuit_metadata": pub.circuit.metadata}
        return PubResult(data, metadata)


def _blocks(pub: EstimatorPub, parameters: list[str], evs: np.ndarray) -> Iterator[_Block]:
    """Cut a PUB along the axes on which both the bindings and the observables vary."""
    if not evs.size:
        return
    values = pub.parameter_values.as_array(parameters)
    values = values.reshape((1,) * (evs.ndim + 1 - values.ndim) + values.shape)
    observables = pub.observables.sparse_observables_array()
    observables = observables.reshape((1,) * (evs.ndim - observables.ndim) + observables.shape)
    zipped = tuple(map(min, values.shape, observables.shape))
    for index in np.ndindex(zipped):
        slices = [
            slice(i, i + 1) if n > 1 else slice(None) for i, n in zip(index, zipped, strict=True)
        ]
        part: tuple[slice | EllipsisType, ...] = (*slices, ...)  # A view even with no axes.
        yield _Block(values[part], observables[part], evs[part])


def _count(block: _Block) -> int:
    """The number of bindings."""
    return block.evs.size // block.observables.size


def _fill(blocks: list[_Block], table: np.ndarray) -> None:
    """Hand out a table with a row for each binding and a column for each observable."""
    start = 0
    for block in blocks:
        rows = np.arange(start, start + _count(block)).reshape(block.values.shape[:-1])
        columns = np.arange(block.observables.size).reshape(block.observables.shape)
        block.evs[...] = table[rows, columns]
        start += rows.size
