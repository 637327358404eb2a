"""Which placement of a circuit to use: the one that an unfinished run used, or today's."""

from collections.abc import Iterable
from dataclasses import dataclass

from qiskit import QuantumCircuit

from ...transpiler.calibration import runs_on
from ...transpiler.isa import device_target
from .journal import Journal, circuit_digest, digest
from .modes import Mode


class StalePlacement(Exception):
    """A pinned circuit was given up. The task must be built again, and gets the next one."""


@dataclass
class _Pin:
    name: str
    circuit: QuantumCircuit
    file: str | None = None
    # Whether there is a later pin, or today's calibration places the circuit otherwise.
    superseded: bool = False


class Pins:
    """Offers a rerun the circuits in the journal, one after another, and then the fresh one."""

    def __init__(self, mode: Mode, journal: Journal) -> None:
        self._mode = mode
        self._journal = journal
        self._by_circuit: dict[int, _Pin] = {}
        self._given_up: set[str | None] = set()

    def choose(self, name: object, fresh: QuantumCircuit) -> QuantumCircuit:
        """Return the ISA circuit to use for the logical circuit that ``name`` stands for."""
        pin = _Pin(digest(self._mode.identity, name), fresh)
        if files := [file for file in self._journal.pins(pin.name) if file not in self._given_up]:
            pin.file = files[0]
            pin.circuit = self._journal.pinned(pin.file)
            pin.superseded = len(files) > 1 or circuit_digest(pin.circuit) != circuit_digest(fresh)
        self._by_circuit[id(pin.circuit)] = pin
        return pin.circuit

    def confirm(self, circuits: Iterable[QuantumCircuit], begun: bool) -> list[str]:
        """Pin circuits that new jobs are about to be bought for, and return the pins' files.

        Args:
            circuits: All those of one batch.
            begun: Whether part of the batch is already paid for.

        Raises:
            StalePlacement: If an old placement has a dead qubit or gate, or is no longer the best
                and has saved nothing.
        """
        pins = [self._by_circuit[key] for key in set(map(id, circuits)) & self._by_circuit.keys()]
        target = device_target(self._mode.backend)
        for pin in pins:
            if pin.superseded and not (begun and (not target or runs_on(pin.circuit, target))):
                self._given_up.add(pin.file)
                raise StalePlacement
        files = []
        for pin in pins:
            pin.file = pin.file or self._journal.pin(pin.name, pin.circuit)
            files.append(pin.file)
        return files
