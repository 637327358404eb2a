"""A folder that remembers submitted jobs and their results, so that none is bought twice."""

import hashlib
import shutil
import tempfile
import time
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
from qiskit import QuantumCircuit, qpy

from ...io.outputs import atomic_path


def digest(*parts: object) -> str:
    """Return a short name for arrays and plain values, which is the same in every process."""
    hashed = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            # Rounded, since the last bits of an angle may depend on the number of threads.
            hashed.update(f"{part.shape}".encode() + (part.round(5) + 0.0).tobytes())
        else:
            hashed.update(repr(part).encode())
    return hashed.hexdigest()[:32]


def circuit_digest(circuit: QuantumCircuit) -> str:
    """Return a name for a circuit's gates that is the same in every process."""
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

    A new calibration moves circuits to other qubits, and so changes the keys. Each ISA circuit
    that was submitted is therefore pinned, as ``NAME.TIME.qpy``, for a rerun to ask for again.
    """

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self._seen: Counter[str] = Counter()
        self._used: set[Path] = set()
        self._postponed: set[str] = set()

    def key(self, *content: object) -> str:
        """Return the key of the next job with this content."""
        name = digest(*content)
        self._seen[name] += 1
        self._postponed.discard(key := f"{name}-{self._seen[name]}")
        return key

    def release(self, key: str) -> None:
        """Give back the key of a job that will not be run after all."""
        self._seen[key.partition("-")[0]] -= 1

    def postpone(self, key: str) -> None:
        """Give back the key of a job whose batch failed, for a retry or a rerun to take up."""
        self.release(key)
        self._postponed.add(key)

    def _path(self, name: str) -> Path:
        self._used.add(path := self.folder / name)
        return path

    def job_id(self, key: str) -> str | None:
        """Return the id under which the job was submitted, if it was."""
        path = self._path(f"{key}.id")
        return path.read_text().partition("\n")[0] if path.exists() else None

    def record_id(self, key: str, job_id: str, pins: list[str]) -> None:
        """Note a submission, and the files of the pinned circuits that it needs."""
        with atomic_path(self._path(f"{key}.id")) as draft:
            draft.write_text("\n".join([job_id, *pins]))

    def forget(self, key: str) -> None:
        """Drop a job that will never have a result, so that a rerun submits it again."""
        self._path(f"{key}.id").unlink(missing_ok=True)

    def result(self, key: str) -> np.ndarray | None:
        """Return the job's result, or None if it was not collected or its file is damaged."""
        try:
            with self._path(f"{key}.npz").open("rb") as file:
                return np.load(file)["array"]
        except (FileNotFoundError, EOFError, ValueError, zipfile.BadZipFile):
            return None

    def record_result(self, key: str, array: np.ndarray) -> None:
        """Keep a result."""
        with atomic_path(self._path(f"{key}.npz")) as draft:
            np.savez_compressed(draft, array=array)

    def pins(self, name: str) -> list[str]:
        """Return the files of the circuits pinned under a name, the oldest first."""
        return sorted(path.name for path in self.folder.glob(f"{name}.*.qpy"))

    def pinned(self, file_name: str) -> QuantumCircuit:
        """Return the circuit in one of those files."""
        with self._path(file_name).open("rb") as file:
            return qpy.load(file)[0]

    def pin(self, name: str, circuit: QuantumCircuit) -> str:
        """Keep a circuit that is about to be submitted, and return its file's name."""
        path = self._path(f"{name}.{time.time_ns()}.qpy")
        with atomic_path(path) as draft, draft.open("wb") as file:
            qpy.dump(circuit, file)
        return path.name

    def retire(self) -> None:
        """Move a finished run's files aside, so that running it again measures again.

        A pinned circuit stays while the jobs of some unfinished run need it. Everything stays if a
        batch failed and was not tried again, though the error was caught.
        """
        if self._postponed:
            return
        unfinished = set(self.folder.glob("*.id")) - self._used
        needed = {line for path in unfinished for line in path.read_text().splitlines()}
        if paths := [path for path in self._used if path.exists() and path.name not in needed]:
            (archive := self.folder / "finished").mkdir(exist_ok=True)
            folder = tempfile.mkdtemp(prefix=time.strftime("%Y-%m-%d_%H-%M-%S_"), dir=archive)
            for path in paths:
                shutil.move(path, folder)
