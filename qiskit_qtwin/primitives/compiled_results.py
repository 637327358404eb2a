"""The jobs and results of the compiled primitives."""

import uuid
from collections.abc import Iterable

import numpy as np
from qiskit.primitives import BasePrimitiveJob, BitArray, DataBin, PrimitiveResult, SamplerPubResult
from qiskit.providers import JobStatus

_Location = int | tuple[int, ...] | None


class FinishedJob(BasePrimitiveJob):
    """A job whose work was done in the call that made it, so seeded results come in one order."""

    def __init__(self, result: PrimitiveResult) -> None:
        super().__init__(str(uuid.uuid4()))
        self._result = result

    def result(self) -> PrimitiveResult:
        """Return the results of the PUBs."""
        return self._result

    def status(self) -> JobStatus:
        """Return ``JobStatus.DONE``."""
        return JobStatus.DONE

    def done(self) -> bool:
        """Return True."""
        return True

    def running(self) -> bool:
        """Return False."""
        return False

    in_final_state = done
    cancelled = cancel = running


class CountingBitArray(BitArray):
    """A ``BitArray`` that counts with NumPy; Qiskit's loop over shots outlasts the simulation."""

    def get_int_counts(self, loc: _Location = None) -> dict[int, int]:
        """Return how often each outcome came, at the index ``loc`` or over all indices."""
        shots = self.array if loc is None else self.array[loc]
        if not 0 < self.num_bits < 64:
            return super().get_int_counts(loc)
        outcomes = shots[..., 0].astype(np.int64).ravel()
        for byte in range(1, shots.shape[-1]):
            outcomes = outcomes << 8 | shots[..., byte].ravel()
        if 1 << self.num_bits <= 8 * len(outcomes):
            counts = np.bincount(outcomes)
            seen = counts.nonzero()[0]
            counts = counts[seen]
        else:
            seen, counts = np.unique(outcomes, return_counts=True)
        return dict(zip(seen.tolist(), counts.tolist(), strict=True))

    def get_counts(self, loc: _Location = None) -> dict[str, int]:
        """Return how often each bit string came, at the index ``loc`` or over all indices."""
        width = self.num_bits
        return {bin(k)[2:].zfill(width): count for k, count in self.get_int_counts(loc).items()}


class Shots(DataBin):
    """A PUB's registers."""

    def get_counts(self, loc: _Location = None) -> dict[str, int]:
        """Count the register ``meas``, or else all registers joined, at one index.

        ``SamplerQNN`` looks for this method. Without it, a circuit with no register named ``meas``
        would get the mean of its batch in every row.
        """
        bits = self["meas"] if "meas" in self else _joined(list(self.values()))
        return bits.get_counts(loc if self.shape else None)


class ShotsResult(SamplerPubResult):
    """A sampler's result whose joined registers count quickly too."""

    def join_data(self, names: Iterable[str] | None = None) -> BitArray:
        """Return the registers ``names``, by default all, as one; the first holds the low bits."""
        if names is None and len(self.data):
            return _joined(list(self.data.values()))
        return _joined([super().join_data(names)])


def _joined(registers: list[BitArray]) -> CountingBitArray:
    bits = registers[0] if len(registers) == 1 else BitArray.concatenate_bits(registers)
    return CountingBitArray(bits.array, bits.num_bits)
