"""What our simulating samplers share."""

from abc import abstractmethod
from collections.abc import Iterable

import numpy as np
from qiskit.circuit import QuantumCircuit
from qiskit.primitives import BaseSamplerV2, PrimitiveJob, PrimitiveResult, SamplerPubResult
from qiskit.primitives.containers.sampler_pub import SamplerPub, SamplerPubLike

from .bits import data_bin


class LocalSampler(BaseSamplerV2):
    """A sampler whose every call and binding gets its own noise, all from one ``seed``."""

    def __init__(self, *, default_shots: int = 1024, seed: int | None = None) -> None:
        self.default_shots = default_shots
        self._seeds = np.random.SeedSequence(seed)

    def run(self, pubs: Iterable[SamplerPubLike], *, shots: int | None = None) -> PrimitiveJob:
        """Start sampling the measurements of each primitive unified bloc (PUB).

        Args:
            pubs: Each a circuit, or a tuple (circuit, parameter values, shots).
            shots: For PUBs that name none; by default ``default_shots``.

        Returns:
            A job that runs on its own thread. Its ``result`` raises any error.
        """
        default = self.default_shots if shots is None else shots
        coerced = [SamplerPub.coerce(pub, default) for pub in pubs]
        job = PrimitiveJob(self._run, coerced, np.random.default_rng(self._seeds.spawn(1)[0]))
        job._submit()  # The only way to start one, which Qiskit's and Aer's primitives take too.
        return job

    def _run(self, pubs: list[SamplerPub], rng: np.random.Generator) -> PrimitiveResult:
        results = []
        for pub in pubs:
            circuit = pub.circuit
            values = pub.parameter_values.as_array(circuit.parameters)
            packed = self._sample(
                circuit, values.reshape(pub.size, circuit.num_parameters), pub.shots, rng
            )
            data = data_bin(circuit, packed.reshape(*pub.shape, *packed.shape[1:]))
            results.append(
                SamplerPubResult(data, {"shots": pub.shots, "circuit_metadata": circuit.metadata})
            )
        return PrimitiveResult(results, {"version": 2})

    @abstractmethod
    def _sample(
        self, circuit: QuantumCircuit, values: np.ndarray, shots: int, rng: np.random.Generator
    ) -> np.ndarray:
        """All classical bits, packed little-endian, shape (bindings, shots, bytes)."""
