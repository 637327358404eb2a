"""A device's noise, simulated on circuits that hold many separate copies."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import rustworkx as rx
from qiskit.circuit import QuantumCircuit
from qiskit.providers import BackendV2, Options
from qiskit.transpiler import Target

from ..simulator._cpu.sampling import draw_outcomes
from .device_noise import MAX_DENSITY_QUBITS, DeviceNoise, has_transfer_matrices
from .local import LocalSampler

if TYPE_CHECKING:
    from qiskit_aer import AerSimulator

_BINDINGS_AT_ONCE = 256
# Aer binds the parameters of these wrongly.
_MISBOUND = {"crx", "cry", "crz", "cp", "cu", "cu1", "cu3"}
# Aer's methods whose cost doubles with each qubit, whatever the circuit.
_DENSE_METHODS = ("automatic", "statevector", "density_matrix")
# Rough seconds on one core for each stored number: at each two-qubit gate by transfer matrices,
# and at each gate in Aer.
_TRANSFER_SECONDS = 5e-10
_AER_SECONDS = 3e-9


class _PartOfDevice(BackendV2):
    """A device with only the calibration of some qubits; Aer takes seconds over a whole one's."""

    max_circuits = None

    def __init__(self, whole: Target, qubits: set[int]) -> None:
        super().__init__(name="part")
        self._part = Target(
            num_qubits=whole.num_qubits, dt=whole.dt, qubit_properties=whole.qubit_properties
        )
        for name in whole.operation_names:
            if kept := {on: p for on, p in whole[name].items() if on and qubits.issuperset(on)}:
                self._part.add_instruction(whole.operation_from_name(name), kept)

    @property
    def target(self) -> Target:
        return self._part

    @classmethod
    def _default_options(cls) -> Options:
        return Options()

    def run(self, run_input: object, **options: object) -> None:
        raise NotImplementedError("This backend only describes noise.")


@dataclass(frozen=True)
class _Group:
    """Linked qubits: their indices, the places of their classical bits, and their instructions."""

    qubits: list[int]
    clbits: list[int]
    circuit: QuantumCircuit

    @property
    def bytes(self) -> slice:
        """Where its bits lie among the whole circuit's, once those are packed."""
        return slice(self.clbits[0] // 8, self.clbits[-1] // 8 + 1)

    def transfer_seconds(self) -> float:
        """The time for one binding by transfer matrices; infinite if they cannot do it."""
        if len(self.qubits) > MAX_DENSITY_QUBITS or not has_transfer_matrices(self.circuit):
            return math.inf
        return _TRANSFER_SECONDS * self.circuit.num_nonlocal_gates() * 4 ** len(self.qubits)

    def noisy_aer_seconds(self, shots: int) -> float:
        """The time for one binding in Aer, which holds a density matrix or runs shot by shot."""
        amplitudes = 2.0 ** min(len(self.qubits), 1000)
        return _AER_SECONDS * len(self.circuit) * amplitudes * min(shots, amplitudes)


def _separate(circuit: QuantumCircuit) -> list[_Group]:
    wires = {bit: index for index, bit in enumerate([*circuit.qubits, *circuit.clbits])}
    steps = [
        (step, [wires[bit] for bit in (*step.qubits, *step.clbits)])
        for step in circuit.data
        if step.name != "barrier" and step.qubits
    ]
    graph = rx.PyGraph()
    graph.add_nodes_from(range(len(wires)))
    graph.add_edges_from_no_data([(on[0], other) for _, on in steps for other in on[1:]])
    groups = []
    for linked in rx.connected_components(graph):
        clbits = sorted(wire - circuit.num_qubits for wire in linked if wire >= circuit.num_qubits)
        if 0 < len(clbits) < len(linked):
            part = QuantumCircuit(circuit.qubits, [circuit.clbits[index] for index in clbits])
            for step, on in steps:
                if on[0] in linked:
                    part._append(step)  # Qiskit's documented fast path for checked instructions.
            qubits = [wire for wire in linked if wire < circuit.num_qubits]
            groups.append(_Group(qubits=qubits, clbits=clbits, circuit=part))
    return groups


class SimulatorSampler(LocalSampler):
    """A V2 sampler that simulates a device's noise, one group of linked qubits at a time.

    It takes circuits that are transpiled for the device. Copies that are packed side by side are
    simulated apart, so they fit in memory. The noise is Aer's model of the device. Up to 13 linked
    qubits it is applied exactly, to many bindings at once, by Pauli transfer matrices; anything
    else runs on Aer.

    Args:
        backend: An ``AerSimulator``, used as it is; or a device or fake, whose noise is modelled.
        default_shots: The shots of a PUB that names none.
        seed: Seeds the noise.
        max_seconds: A noisy PUB that would take longer, by a rough estimate, is refused.
    """

    def __init__(
        self,
        backend: BackendV2,
        *,
        default_shots: int = 1024,
        seed: int | None = None,
        max_seconds: float = 600.0,
    ) -> None:
        from qiskit_aer import AerSimulator

        super().__init__(default_shots=default_shots, seed=seed)
        self.backend = backend
        self.max_seconds = max_seconds
        self._noise = None if isinstance(backend, AerSimulator) else DeviceNoise(backend.target)

    def check(self, circuit: QuantumCircuit, num_runs: int, shots: int) -> None:
        """Refuse a noisy simulation that cannot finish.

        Args:
            circuit: A circuit transpiled for the device.
            num_runs: The number of its bindings.
            shots: The shots of each.

        Raises:
            ValueError: If it would take over ``max_seconds``.
        """
        self._check(_separate(circuit), num_runs, shots)

    def _check(self, groups: list[_Group], num_runs: int, shots: int) -> None:
        seconds = num_runs * sum(self._noisy_seconds(group, shots) for group in groups)
        if seconds > self.max_seconds:
            widest = max(len(group.qubits) for group in groups)
            raise ValueError(
                f"A noisy simulation of {widest} linked qubits, "
                f"for {num_runs:,} runs of {shots:,} shots, would take about {seconds:.2g} s; the "
                f"limit is {self.max_seconds:g} s. Use fewer qubits or rows, a noiseless simulator "
                "or a dry run, or pass SimulatorSampler(backend, max_seconds=...)."
            )

    def _noisy_seconds(self, group: _Group, shots: int) -> float:
        if self._noise:
            return min(group.transfer_seconds(), group.noisy_aer_seconds(shots))
        options = self.backend.options
        noisy = options.noise_model is not None and not options.noise_model.is_ideal()
        # A circuit with no parameter may be Clifford, which Aer runs quickly at any width.
        dense = options.method in _DENSE_METHODS and group.circuit.num_parameters
        return group.noisy_aer_seconds(shots) if noisy and dense else 0.0

    def _sample(
        self, circuit: QuantumCircuit, values: np.ndarray, shots: int, rng: np.random.Generator
    ) -> np.ndarray:
        if misbound := list(_MISBOUND & circuit.count_ops().keys()):
            circuit = circuit.decompose(misbound)
        groups = _separate(circuit)
        self._check(groups, len(values), shots)
        packed = np.zeros((len(values), shots, (circuit.num_clbits + 7) // 8), np.uint8)
        columns = {parameter: index for index, parameter in enumerate(circuit.parameters)}
        for_aer = []
        for group in groups:
            own = values[:, [columns[parameter] for parameter in group.circuit.parameters]]
            if self._noise and group.transfer_seconds() < group.noisy_aer_seconds(shots):
                _fill_by_transfer(packed, self._noise, group, own, rng)
            else:
                for_aer.append((group, own))
        if for_aer:
            simulator = self._aer([group for group, _ in for_aer])
            for start in range(0, len(values), _BINDINGS_AT_ONCE):
                rows = slice(start, start + _BINDINGS_AT_ONCE)
                batch = [(group, own[rows]) for group, own in for_aer]
                _fill_by_aer(packed[rows], simulator, batch, rng)
        return packed

    def _aer(self, groups: list[_Group]) -> "AerSimulator":
        from qiskit_aer import AerSimulator
        from qiskit_aer.noise import NoiseModel

        if not self._noise:
            return self.backend
        qubits = {qubit for group in groups for qubit in group.qubits}
        return AerSimulator(
            noise_model=NoiseModel.from_backend(_PartOfDevice(self.backend.target, qubits))
        )


def _fill_by_transfer(
    packed: np.ndarray,
    noise: DeviceNoise,
    group: _Group,
    values: np.ndarray,
    rng: np.random.Generator,
) -> None:
    outcomes = _packed_outcomes(list(range(1 << len(group.clbits))), group.clbits)
    start = 0
    for probabilities in noise.probabilities(group.circuit, values):
        drawn = np.empty((len(probabilities), packed.shape[1], outcomes.shape[1]), np.uint8)
        draw_outcomes(probabilities.cumsum(axis=1), outcomes, rng, drawn)
        packed[start : start + len(drawn), :, group.bytes] |= drawn
        start += len(drawn)


def _fill_by_aer(
    packed: np.ndarray,
    simulator: "AerSimulator",
    groups: list[tuple[_Group, np.ndarray]],
    rng: np.random.Generator,
) -> None:
    """All groups go in one call, since Aer takes seconds to read a whole device's noise model."""
    bindings, shots, _ = packed.shape
    circuits: list[QuantumCircuit] = []
    binds = []
    for group, values in groups:
        bound = dict(zip(group.circuit.parameters, values.T.tolist(), strict=True))
        repeats = 1 if bound else bindings
        circuits += [group.circuit] * repeats
        binds += [bound] * repeats
    result = simulator.run(
        circuits,
        parameter_binds=binds if any(binds) else None,
        shots=shots,
        seed_simulator=int(rng.integers(2**62)),
    ).result()
    if not result.success:
        widest = max(len(group.qubits) for group, _ in groups)
        raise RuntimeError(f"Aer could not run {widest} linked qubits: {result.status}")
    for index, (group, _) in enumerate(groups):
        runs = result.results[index * bindings : (index + 1) * bindings]
        counts = [item for run in runs for item in run.data.counts.items()]
        outcomes = _packed_outcomes([int(key, 16) for key, _ in counts], group.clbits)
        drawn = np.repeat(np.arange(len(counts)), [count for _, count in counts])
        packed[..., group.bytes] |= outcomes[rng.permuted(drawn.reshape(bindings, shots), axis=1)]


def _packed_outcomes(outcomes: list[int], clbits: list[int]) -> np.ndarray:
    """A group's outcomes as its ``bytes`` of the whole circuit's bits."""
    size = (len(clbits) + 7) // 8
    own = np.frombuffer(b"".join(value.to_bytes(size, "little") for value in outcomes), np.uint8)
    places = np.array(clbits) - clbits[0] // 8 * 8
    bits = np.zeros((len(outcomes), places[-1] + 1), np.uint8)
    bits[:, places] = np.unpackbits(own.reshape(-1, size), 1, len(clbits), "little")
    return np.packbits(bits, axis=1, bitorder="little")
