"""A folder that remembers submitted jobs and their results, so that none is bought twice."""

import hashlib
import shutil
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
from qiskit import QuantumCircuit, qpy
from qiskit.primitives import BitArray

from ..io.outputs import atomic_path


def digest(*parts: object) -> str:
    """A short name for arrays and plain values."""
    hashed = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            # Rounded, since the last bits of an angle may depend on the number of threads.
            hashed.update(f"{part.shape}".encode() + (part.round(5) + 0.0).tobytes())
        else:
            hashed.update(repr(part).encode())
    return hashed.hexdigest()[:32]


def circuit_digest(circuit: QuantumCircuit) -> str:
    """A name for a circuit's gates that is the same in every process."""
    wires = {bit: index for index, bit in enumerate([*circuit.qubits, *circuit.clbits])}
    return digest(
        [
            (s.name, [*map(str, s.params)], [wires[bit] for bit in (*s.qubits, *s.clbits)])
            for s in circuit.data
        ]
    )


class Journal:
    """For each job: ``KEY.id`` once submitted, and ``KEY.npz`` once it has a result.

    The n-th job with the same content in a run has its own key, so it gets its own noise.
    """

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self._seen: Counter[str] = Counter()
        self._used: set[Path] = set()

    def key(self, *content: object) -> str:
        """The key of the next job with this content."""
        self._seen[name := digest(*content)] += 1
        return f"{name}-{self._seen[name]}"

    def _path(self, name: str) -> Path:
        self._used.add(path := self.folder / name)
        return path

    def job_id(self, key: str) -> str | None:
        """The id under which the job was submitted, if it was."""
        return path.read_text() if (path := self._path(f"{key}.id")).exists() else None

    def record_id(self, key: str, job_id: str) -> None:
        """Note a submission."""
        with atomic_path(self._path(f"{key}.id")) as draft:
            draft.write_text(job_id)

    def result(self, key: str) -> BitArray | None:
        """The job's bits, if they were collected."""
        if not (path := self._path(f"{key}.npz")).exists():
            return None
        with np.load(path) as saved:
            return BitArray(saved["array"], int(saved["num_bits"]))

    def record_result(self, key: str, bits: BitArray) -> None:
        """Keep a result."""
        with atomic_path(self._path(f"{key}.npz")) as draft:
            np.savez_compressed(draft, array=bits.array, num_bits=bits.num_bits)

    def pinned(self, name: str, circuit: QuantumCircuit) -> QuantumCircuit:
        """The ISA circuit first given this name: a new calibration must not move a resumed run."""
        if (path := self._path(f"{name}.qpy")).exists():
            with path.open("rb") as file:
                return qpy.load(file)[0]
        with atomic_path(path) as draft, draft.open("wb") as file:
            qpy.dump(circuit, file)
        return circuit

    def retire(self) -> None:
        """Move a finished run's files aside, so that running it again measures again."""
        if paths := [path for path in self._used if path.exists()]:
            (archive := self.folder / "finished").mkdir(exist_ok=True)
            folder = tempfile.mkdtemp(prefix=time.strftime("%Y-%m-%d_%H-%M-%S_"), dir=archive)
            for path in paths:
                shutil.move(path, folder)
