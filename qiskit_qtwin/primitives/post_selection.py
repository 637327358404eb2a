"""Keeping the shots that have the Hamming weight which an orthogonal layer preserves."""

from collections.abc import Iterable

import numpy as np
from qiskit.primitives import (
    BasePrimitiveJob,
    BaseSamplerV2,
    BitArray,
    DataBin,
    PrimitiveResult,
    SamplerPubResult,
)
from qiskit.primitives.containers.sampler_pub import SamplerPubLike
from qiskit.providers import JobStatus

from ..linalg.mitigation import error_floor, unary_tallies
from .bits import bits_of


def _check_survivors(survivors: np.ndarray, weight: int) -> None:
    if not survivors.all():
        row = np.unravel_index(survivors.argmin(), survivors.shape) or (0,)
        raise ValueError(
            f"No shot of row {', '.join(map(str, row))} has Hamming weight {weight}. The circuit "
            "prepares another weight, or it is too noisy for this many shots."
        )


def post_select(
    result: SamplerPubResult, weight: int = 1, registers: list[str] | None = None
) -> SamplerPubResult:
    """Return a sampler's result with only the shots of one Hamming weight (number of ones).

    A ``BitArray`` has the same number of shots for every binding, so each keeps as many as the
    poorest. The metadata gains ``acceptance``, each binding's share of good shots, and
    ``unselected``, the data as it came.

    Args:
        result: One PUB's result, of any shape.
        weight: The number of ones to keep.
        registers: The registers whose ones are counted together; by default all.

    Returns:
        A result of the same shape and registers, with fewer shots.

    Raises:
        ValueError: If a binding has no such shot; the message names its row.

    Examples:
        >>> result = SamplerPubResult(DataBin(meas=BitArray.from_counts({"01": 8, "11": 2})))
        >>> kept = post_select(result)
        >>> kept.data.meas.get_counts(), float(kept.metadata["acceptance"])
        ({'01': 8}, 0.8)
    """
    good = bits_of(result, registers).sum(axis=-1, dtype=np.int32) == weight
    _check_survivors(survivors := good.sum(axis=-1), weight)
    shots = int(survivors.min(initial=good.shape[-1]))
    kept = good & (good.cumsum(axis=-1, dtype=np.int32) <= shots)
    data = {
        name: BitArray(
            bits.array[kept].reshape(*bits.shape, shots, bits.array.shape[-1]), bits.num_bits
        )
        for name, bits in result.data.items()
    }
    extra = {"shots": shots, "acceptance": good.mean(axis=-1), "unselected": result.data}
    return SamplerPubResult(DataBin(**data, shape=result.data.shape), result.metadata | extra)


def unary_probabilities(
    result: SamplerPubResult, *, readout: np.ndarray | None = None, subtract_floor: bool = True
) -> np.ndarray:
    """Return the probability that each bit is the only excited one, with errors mitigated.

    Args:
        result: One result of any sampler, post-selected or not. All its shots are used.
        readout: The result of ``measure_readout``, to undo readout errors.
        subtract_floor: Whether to remove the errors that land back in the unary subspace. Their
            share is derived from the rejected shots.

    Returns:
        Shape (…, bits), for a result of shape (…). The last axis sums to 1.

    Raises:
        ValueError: If a binding has no unary shot.
    """
    bits = bits_of(SamplerPubResult(result.metadata.get("unselected", result.data)))
    unary_shares, weight_shares = unary_tallies(bits)
    _check_survivors(weight_shares[..., 1], 1)
    if readout is not None:
        unary_shares, weight_shares = unary_tallies(bits, readout)
    floor = error_floor(weight_shares, bits.shape[-1])[..., None] / bits.shape[-1]
    probabilities = (unary_shares - subtract_floor * floor).clip(min=0)
    return probabilities / probabilities.sum(axis=-1, keepdims=True)


class _SelectingJob(BasePrimitiveJob):
    def __init__(self, job: BasePrimitiveJob, weight: int, registers: list[str] | None) -> None:
        super().__init__(job.job_id())
        self.inner = job
        self._weight = weight
        self._registers = registers

    def result(self, *arguments: object, **options: object) -> PrimitiveResult:
        result = self.inner.result(*arguments, **options)  # Runtime's jobs take a timeout.
        selected = []
        for index, pub in enumerate(result):
            try:
                selected.append(post_select(pub, self._weight, self._registers))
            except ValueError as error:
                raise ValueError(f"PUB {index}: {error}") from error
        return PrimitiveResult(selected, result.metadata)

    def status(self) -> JobStatus | str:
        return self.inner.status()

    def done(self) -> bool:
        return self.inner.done()

    def running(self) -> bool:
        return self.inner.running()

    def cancelled(self) -> bool:
        return self.inner.cancelled()

    def in_final_state(self) -> bool:
        return self.inner.in_final_state()

    def cancel(self) -> bool | None:
        return self.inner.cancel()


class UnaryPostSelectionSampler(BaseSamplerV2):
    """A V2 sampler that keeps only those shots of another that have one Hamming weight.

    It applies ``post_select`` to each result.

    Args:
        sampler: Any V2 sampler.
        weight: The number of ones that a kept shot has.
        registers: The registers whose ones are counted together; by default all.
    """

    def __init__(
        self, sampler: BaseSamplerV2, weight: int = 1, registers: list[str] | None = None
    ) -> None:
        self.sampler = sampler
        self.weight = weight
        self.registers = registers

    def run(self, pubs: Iterable[SamplerPubLike], *, shots: int | None = None) -> BasePrimitiveJob:
        """Submit primitive unified blocs (PUBs) to the wrapped sampler.

        Args:
            pubs: Each a circuit, or a tuple (circuit, parameter values, shots).
            shots: For PUBs that name none. They are counted before the selection.

        Returns:
            A job with the id of the sampler's own job, which is its ``inner``. Its ``result``
            raises ``ValueError`` if a binding has no shot of the weight.
        """
        return _SelectingJob(self.sampler.run(pubs, shots=shots), self.weight, self.registers)
