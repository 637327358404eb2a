"""A V2 sampler on the statevector kernels."""

import warnings
from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np
from qiskit.circuit import QuantumCircuit
from qiskit.primitives import BaseSamplerV2, PrimitiveResult
from qiskit.primitives.containers.sampler_pub import SamplerPub, SamplerPubLike

from ..simulator._cpu.sampling import draw_outcomes
from ..simulator.statevector import Simulation
from .bits import data_bin
from .compiled_circuit import CompiledCircuit, compiled
from .compiled_results import CountingBitArray, FinishedJob, Shots, ShotsResult

# Bindings run in batches of about this many probabilities (32 MiB).
_PROBABILITIES_AT_ONCE = 1 << 22


class CompiledSampler(BaseSamplerV2):
    """A V2 sampler that draws from exact probabilities, in place of ``StatevectorSampler``.

    A circuit is compiled once, across calls, and all its bindings run as one batch. It may hold
    whatever ``StatevectorQNN`` takes.

    Args:
        default_shots: The shots of a PUB that names none.
        seed: Seeds the shots, which are new for every binding and call.
        threads: The most threads to use; by default ``OMP_NUM_THREADS``, or all cores.

    Examples:
        >>> circuit = QuantumCircuit(2)
        >>> _ = circuit.x(0), circuit.measure_all()
        >>> CompiledSampler(seed=0).run([circuit], shots=100).result()[0].data.meas.get_counts()
        {'01': 100}
    """

    def __init__(
        self,
        *,
        default_shots: int = 1024,
        seed: np.random.Generator | int | None = None,
        threads: int | None = None,
    ) -> None:
        self.default_shots = default_shots
        self.threads = threads
        self._rng = np.random.default_rng(seed)

    def run(self, pubs: Iterable[SamplerPubLike], *, shots: int | None = None) -> FinishedJob:
        """Sample the measurements of each primitive unified bloc (PUB).

        Args:
            pubs: Each a circuit, or a tuple (circuit, parameter values, shots).
            shots: For PUBs that name none; by default ``default_shots``.

        Returns:
            A job that has finished. Each result has a ``BitArray`` for each classical register.

        Raises:
            ValueError: If a PUB is malformed, or its circuit is not unitary or is too wide.
        """
        shots = self.default_shots if shots is None else shots
        coerced = [SamplerPub.coerce(pub, shots) for pub in pubs]
        results: list[ShotsResult] = []
        # The shift rule and fidelity kernels send one PUB for each binding; they run together.
        for _, alike in groupby(coerced, lambda pub: (id(pub.circuit), pub.shots)):
            results += self._run_together(list(alike))
        return FinishedJob(PrimitiveResult(results, {"version": 2}))

    def _run_together(self, pubs: list[SamplerPub]) -> Iterator[ShotsResult]:
        circuit = pubs[0].circuit
        shots = pubs[0].shots
        if not circuit.cregs:
            warnings.warn(
                "A circuit has no classical registers, so its result is empty. Are its "
                "measurements missing?",
                stacklevel=3,
            )
        names = [parameter.name for parameter in circuit.parameters]
        values = [
            pub.parameter_values.as_array(names).reshape(pub.size, len(names)) for pub in pubs
        ]
        registers = data_bin(circuit, self._sample(circuit, np.concatenate(values), shots))
        start = 0
        for pub in pubs:
            own = {}
            for name, bits in registers.items():
                rows = bits.array[start : start + pub.size]
                own[name] = CountingBitArray(
                    rows.reshape(pub.shape + rows.shape[1:]), bits.num_bits
                )
            start += pub.size
            metadata = {"shots": shots, "circuit_metadata": circuit.metadata}
            yield ShotsResult(Shots(**own, shape=pub.shape), metadata)

    def _sample(self, circuit: QuantumCircuit, values: np.ndarray, shots: int) -> np.ndarray:
        """All classical bits, packed little-endian, shape (bindings, shots, bytes)."""
        program = compiled(circuit)
        size = program.probabilities.packed.num_outputs
        drawn = np.empty((len(values), shots, (circuit.num_clbits + 7) // 8), np.uint8)
        step = max(_PROBABILITIES_AT_ONCE // size, 1)
        for start in range(0, len(values), step):
            rows = slice(start, start + step)
            run = Simulation(program.probabilities, values[rows], np.empty(0), threads=self.threads)
            totals = np.cumsum(run.outputs, axis=1, out=run.outputs)
            if not np.isfinite(totals[:, -1]).all():
                raise ValueError("Cannot sample a circuit whose angles are NaN or infinite.")
            if size <= shots:  # Then a table of all outcomes is less work than a search for each.
                table = _classical_bits(circuit, program, np.arange(size))
                draw_outcomes(totals, table, self._rng, drawn[rows])
            else:
                uniform = self._rng.random((len(totals), shots)) * totals[:, -1:]
                outcomes = [
                    row[:-1].searchsorted(draws, "right")
                    for row, draws in zip(totals, uniform, strict=True)
                ]
                drawn[rows] = _classical_bits(circuit, program, np.array(outcomes))
        return drawn


def _classical_bits(
    circuit: QuantumCircuit, program: CompiledCircuit, outcomes: np.ndarray
) -> np.ndarray:
    """The bytes that each outcome of the measured qubits leaves in the classical bits."""
    packed = np.zeros((*outcomes.shape, (circuit.num_clbits + 7) // 8), np.uint8)
    place_of = {qubit: place for place, qubit in enumerate(program.measured_qubits)}
    for index, clbit in enumerate(circuit.clbits):
        if (qubit := program.measurements.get(clbit)) in place_of:
            bits = (outcomes >> place_of[qubit] & 1).astype(np.uint8)
            packed[..., index // 8] |= bits << index % 8
    return packed
