"""Keeping the shots that have the Hamming weight an RBS circuit preserves."""

from collections.abc import Iterable
from typing import Any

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
    """A PUB's result with only the shots of one Hamming weight.

    A ``BitArray`` has the same number of shots for every binding, so each keeps as many as the
    poorest. The metadata gains ``acceptance``, each binding's share of good shots, and
    ``unselected``, the data as it came.

    Args:
        result: One PUB's result, of any shape.
        weight: The number of ones to keep.
        registers: The registers whose ones are counted together; by default all.

    Raises:
        ValueError: If a binding has no such shot; the message names its row.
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
    """The chance that each bit is the excited one, shape (…, bits), from all of a PUB's shots.

    Args:
        result: From any sampler, post-selected or not.
        readout: The result of ``measure_readout``, to undo readout errors.
        subtract_floor: Whether to remove the errors that land back in the unary subspace. Their
            share is derived from the rejected shots.

    Raises:
        ValueError: If a binding has no unary shot.
    """
    bits = bits_of(SamplerPubResult(result.metadata.get("unselected", result.data)))
    alone, sectors = unary_tallies(bits)
    _check_survivors(sectors[..., 1], 1)
    if readout is not None:
        alone, sectors = unary_tallies(bits, readout)
    floor = error_floor(sectors, bits.shape[-1])[..., None] / bits.shape[-1]
    probabilities = (alone - subtract_floor * floor).clip(min=0)
    return probabilities / probabilities.sum(axis=-1, keepdims=True)


class _SelectingJob(BasePrimitiveJob):
    def __init__(self, job: Any, weight: int, registers: list[str] | None) -> None:
        super().__init__(job.job_id())
        self.inner, self._selection = job, (weight, registers)

    def result(self, *arguments: Any, **options: Any) -> PrimitiveResult:
        result, selected = self.inner.result(*arguments, **options), []
        for index, pub in enumerate(result):
            try:
                selected.append(post_select(pub, *self._selection))
            except ValueError as error:
                raise ValueError(f"PUB {index}: {error}") from error
        return PrimitiveResult(selected, result.metadata)

    def status(self) -> Any:
        return self.inner.status()

    def done(self) -> bool:
        return self.inner.done()

    def running(self) -> bool:
        return self.inner.running()

    def cancelled(self) -> bool:
        return self.inner.cancelled()

    def in_final_state(self) -> bool:
        return self.inner.in_final_state()

    def cancel(self) -> Any:
        return self.inner.cancel()


class UnaryPostSelectionSampler(BaseSamplerV2):
    """Any V2 sampler, with ``post_select`` applied to its results.

    The job that ``run`` returns has the id of the sampler's own job, which is its ``inner``.
    """

    def __init__(
        self, sampler: BaseSamplerV2, weight: int = 1, registers: list[str] | None = None
    ) -> None:
        self.sampler, self.weight, self.registers = sampler, weight, registers

    def run(self, pubs: Iterable[SamplerPubLike], *, shots: int | None = None) -> BasePrimitiveJob:
        """Submit the PUBs; ``shots`` counts them before selection."""
        return _SelectingJob(self.sampler.run(pubs, shots=shots), self.weight, self.registers)
