"""``run_on``: the one switch from the exact kernels to a backend."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from platformdirs import user_data_path
from qiskit.primitives import BaseEstimatorV2
from torch import nn

from ..execution.dispatcher import Dispatcher
from ..execution.jobs.budget import Cost
from ..execution.jobs.estimator_mode import EstimatorMode
from ..execution.jobs.executor import Executor
from ..execution.jobs.journal import Journal
from ..execution.jobs.modes import Mode, ModeLike, Options
from ..execution.tasks import GRADIENTS, Settings
from ..transpiler.isa import device_target
from .dispatch.block import Block
from .dispatch.swapping import check_none_escaped, circuit_holders, layers_of, swap_engines
from .engines.base import CircuitEstimator
from .engines.noisy import trained_mitigation

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

Model: TypeAlias = "nn.Module | CircuitEstimator | BaseEstimator"
"""What ``run_on`` takes."""

DEFAULT_BUDGET = 600.0
"""In seconds of a device's time, so that a mistake costs at most ten minutes."""
_MEASURES = ("rows", "matrix")


class Run:
    """What a ``run_on`` block has done so far or, in a dry run, would have done.

    ``run_on`` makes it. Printing it gives the cost in one line.

    Args:
        block: The state that the block's engines share.
    """

    def __init__(self, block: Block) -> None:
        self._block = block
        self._dispatcher = block.dispatcher

    def rehearse(self, work: Callable[[], object]) -> None:
        """Check several calls of the model together, before any of them submits a job.

        Args:
            work: Makes the calls. It is run with exact answers, and nothing that it changes is put
                back. It is not run in a dry run, or if there is no budget.

        Raises:
            BudgetError: If they would pass the budget.
        """
        self._block.rehearse(work)

    @property
    def cost(self) -> Cost:
        """The totals ``jobs``, ``shots`` and ``qpu_seconds``, and the largest circuit's size.

        That size is ``qubits``, ``two_qubit_gates`` and ``depth``.
        """
        return self._dispatcher.executor.budget.spent

    @property
    def job_ids(self) -> list[str]:
        """The ids of the jobs, in the order of their submission."""
        return list(self._dispatcher.executor.job_ids)

    @property
    def shots(self) -> int:
        """All executions of all circuits, calibration included."""
        return self.cost.shots

    @property
    def acceptance(self) -> float | None:
        """The mean share of shots that passed post-selection; None if no layer post-selects."""
        shares = np.concatenate([[], *self._dispatcher.settings.acceptance])
        return float(shares.mean()) if len(shares) else None

    def __str__(self) -> str:
        return str(self.cost)


def _check_counts(**counts: int | None) -> None:
    for name, count in counts.items():
        if count is not None and not 1 <= count < math.inf:
            raise ValueError(f"Expected {name} of at least 1, got {count}.")


def _check_choice(name: str, given: object, choices: tuple[object, ...]) -> None:
    if given not in choices:
        raise ValueError(f"Expected {name} to be one of {choices}, got {given!r}.")


@contextmanager
def run_on(
    model: Model,
    mode: ModeLike,
    shots: int | None = None,
    *,
    seed: int | None = None,
    fraction: float = 1.0,
    measure: str = "rows",
    mitigate: bool | str | None = None,
    gradient: str = "auto",
    copies: int | None = None,
    piece_qubits: int | None = None,
    max_qubits: int | None = None,
    options: Options = None,
    dry_run: bool = False,
    budget: float | None = None,
    journal: str | PathLike[str] | None = None,
) -> Iterator[Run]:
    """Inside the block, run every circuit layer of ``model`` on a backend.

    Args:
        model: A torch module, or an estimator such as ``QMLPRegressor`` or a ``Pipeline`` of one.
        mode: A backend or its name, a Runtime ``Session`` or ``Batch``, or a ready V2 sampler.
            For expectation values it may be a V2 Estimator, which mitigates by its own options.
        shots: For each row through each layer, shared among its measurement bases; 4,096 by
            default. With ``measure="matrix"``, for each column of each piece; by default from
            1,024 to 16,384, fewer for a larger layer.
        seed: Seeds a simulator's noise, and the choices of ``fraction`` and ``"spsa"``.
        fraction: The share of each batch to run on the backend; the rest is computed exactly.
        measure: ``"rows"`` sends each row through its circuit. ``"matrix"`` measures the matrix of
            each orthogonal layer once, and applies it to the rows classically.
        mitigate: Whether to undo readout and gate errors in a ``QuantumLayer``, and to subtract the
            errors that pass post-selection in an orthogonal layer. ``"readout"`` leaves out the
            gate errors of a ``QuantumLayer``. By default True, but a model with ``noise`` gets the
            mitigation that it was trained under.
        gradient: ``"shift"`` for the shift rule; ``"auto"`` for the same, with the shots of 64
            angles shared among any more; or ``"spsa"`` (simultaneous perturbation) for one random
            direction.
        copies: The most copies of an orthogonal layer to pack side by side on the device. By
            default 1 for a layer that runs whole by rows, and as many as fit for pieces.
        piece_qubits: Orthogonal layers wider than this are cut into pieces of this width. By
            default 4, or fewer if the device has no such line; by rows, up to 8 qubits run whole.
        max_qubits: Orthogonal layers wider than this stay exact. By default every layer is sent,
            except that by rows an ``AnomalyDetector`` sends its 8-qubit layer, as the paper does.
        options: Runtime's ``SamplerOptions``, or a dictionary of them.
        dry_run: Submit nothing and answer exactly; the ``Run`` reports what it would have cost.
        budget: The most seconds on the quantum processing unit (QPU), by estimate, for the whole
            block. Each call of the model is rehearsed first, and refused before its first job if
            it would pass this. The default is 600 on a device or a fake one, and no limit on
            other simulators.
        journal: A folder for job ids and results; a rerun takes from it what it can. By default,
            runs on a device use one in the user's data folder until the block ends without error.

    Yields:
        The ``Run``, which keeps count of the block's jobs and cost.

    Raises:
        BudgetError: From a call that would pass the budget.
        JobError: From a call whose job was refused or gave no result.
        ValueError: If an argument is out of range, or the model has no circuit that can be sent.

    Examples:
        >>> import torch
        >>> from qiskit_qtwin.nn import OrthoLinear
        >>> layer = OrthoLinear.from_matrix([[0.6, -0.8], [0.8, 0.6]])
        >>> with torch.no_grad(), run_on(layer, "aer", shots=20_000, seed=0) as run:
        ...     outputs = layer(torch.tensor([1.0, 0.0]))
        >>> [round(value, 1) for value in outputs.tolist()], run.cost.jobs
        ([0.6, 0.8], 1)
    """
    _check_counts(shots=shots, copies=copies, piece_qubits=piece_qubits, max_qubits=max_qubits)
    _check_choice("gradient", gradient, GRADIENTS)
    _check_choice("mitigate", mitigate, (True, False, "readout", None))
    _check_choice("measure", measure, _MEASURES)
    if not 0 <= fraction <= 1:
        raise ValueError(f"Expected a fraction from 0 to 1, got {fraction}.")
    if measure == "matrix" and fraction != 1:
        raise ValueError('With measure="matrix" no rows are sent, so fraction must be 1.')
    if budget is not None and not budget >= 0:
        raise ValueError(f"Expected a budget of at least 0 seconds, got {budget}.")
    holders = circuit_holders(model)
    if mitigate is None:
        mitigate = trained_mitigation(layer for holder in holders for layer in layers_of(holder))
    if isinstance(mode, BaseEstimatorV2):
        where: Mode = EstimatorMode(mode, options, own_precision=shots is None)
    else:
        where = Mode(mode, options, seed)
    if (copies or 1) > 1 and not (where.takes_copies or dry_run):
        raise ValueError("Packed copies do not fit this simulator; pass the fake backend itself.")
    if budget is None:
        budget = DEFAULT_BUDGET if where.paid or device_target(where.backend) else math.inf
    folder = journal or (where.paid and user_data_path("qiskit-qtwin") / "jobs")
    records = Journal(Path(folder)) if folder and not dry_run else None
    executor = Executor(where, budget, records)
    settings = Settings(
        backend=where.backend,
        shots=shots and int(shots),
        mitigate=bool(mitigate),
        extrapolate=mitigate != "readout",
        gradient=gradient,
        copies=copies,
        piece_qubits=piece_qubits,
        takes_copies=where.takes_copies,
    )
    if executor.pins:
        settings.pin = executor.pins.choose
    if max_qubits is None and measure == "rows":
        max_qubits = max((getattr(one, "backend_qubits", 0) for one in holders), default=0)
    dispatcher = Dispatcher(executor, settings, seed, dry_run)
    block = Block(
        dispatcher,
        fraction=fraction,
        by_matrix=measure == "matrix",
        max_qubits=max_qubits or math.inf,
    )
    with ExitStack() as cleanup:
        swap_engines(model, holders, block, cleanup)
        yield Run(block)
        check_none_escaped(model, block)
    if records and not journal:
        records.retire()
