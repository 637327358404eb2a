"""``run_on``: the one switch from the exact kernels to a backend."""

import copy
import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from platformdirs import user_data_path
from qiskit import QuantumCircuit
from qiskit_machine_learning.connectors import TorchConnector

from ..execution.executor import Cost, Executor
from ..execution.journal import Journal, digest
from ..execution.modes import Mode
from ..execution.sampled import GRADIENTS, Settings
from ..transpiler.isa import device_target
from .connector import ROUTED_CALL, ROUTED_LAYERS, CircuitLayer
from .routing import Router

DEFAULT_BUDGET = 600.0
_ENTRY_POINTS = (
    "forward",
    "fit",
    "optimise",
    "predict",
    "predict_interval",
    "assess",
    "inspect",
    "transform",
)


class Run:
    """What a ``run_on`` block has done so far or, in a dry run, would have done."""

    def __init__(self, router: Router) -> None:
        self._router = router

    @property
    def cost(self) -> Cost:
        """Qubits, two-qubit gates and depth of the largest circuit; jobs, shots and QPU seconds."""
        return self._router.executor.spent

    @property
    def job_ids(self) -> list[str]:
        """The jobs, in order."""
        return list(self._router.executor.job_ids)

    @property
    def shots(self) -> int:
        """All executions of all circuits, calibration included."""
        return self.cost.shots

    @property
    def acceptance(self) -> float | None:
        """The mean share of shots that passed post-selection; None if no layer post-selects."""
        shares = np.concatenate([[], *self._router.settings.acceptance])
        return float(shares.mean()) if len(shares) else None

    def __str__(self) -> str:
        return str(self.cost)


@contextmanager
def _rehearsal(model: Any, router: Router, trains: bool) -> Iterator[None]:
    """Plan a call, check its whole cost, and leave no trace of it."""
    executor, settings = router.executor, router.settings
    before, rng = executor.spent, copy.deepcopy(settings.rng)
    tensors = []
    if isinstance(model, torch.nn.Module):
        tensors = [*model.buffers(), *(model.parameters() if trains else ())]
    saved = [tensor.detach().clone() for tensor in tensors]
    attributes = dict(vars(model))
    router.planning, router.owed, executor.spent = True, Cost(), Cost()
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        planned, executor.spent, settings.rng, router.planning = executor.spent, before, rng, False
        router.owed = Cost() if trains else router.owed
        vars(model).clear()
        vars(model).update(attributes)
        for tensor, value in zip(tensors, saved, strict=True):
            tensor.data.copy_(value)
    executor.check(planned)


class _Guarded:
    """A model's method, which routes every circuit it reaches and first checks the whole cost."""

    def __init__(self, model: Any, name: str, router: Router) -> None:
        self._model, self._name, self._router = model, name, router
        self.__wrapped__ = getattr(model, name)

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        router, method = self._router, self.__wrapped__
        if ROUTED_CALL.get() is router:
            return method(*arguments, **options)
        token = ROUTED_CALL.set(router)
        try:
            if not router.planning and router.executor.budget < math.inf:
                with _rehearsal(self._model, router, trains=self._name in ("fit", "optimise")):
                    method(*arguments, **options)
            return method(*arguments, **options)
        finally:
            ROUTED_CALL.reset(token)

    def __reduce__(self) -> tuple[Any, ...]:
        # A copy or pickle made inside the block gets the plain method.
        return getattr, (self._model, self._name)


def _attach(model: Any, router: Router, cleanup: ExitStack) -> None:
    names = [name for name in _ENTRY_POINTS if callable(getattr(model, name, None))]
    if not names:
        raise TypeError(f"Expected a torch module or an estimator, got {type(model).__name__}.")
    if any(isinstance(getattr(model, name), _Guarded) for name in names):
        raise ValueError("This model is already inside a run_on block.")
    if isinstance(model, torch.nn.Module):
        layers = [layer for layer in model.modules() if isinstance(layer, TorchConnector)]
        if not layers or not all(isinstance(layer, CircuitLayer) for layer in layers):
            raise ValueError(
                "run_on needs a model whose circuits are qiskit_qtwin layers; upgrade a stock "
                "TorchConnector with QuantumLayer.from_qnn."
            )
        for layer in layers:
            ROUTED_LAYERS[layer] = router
            cleanup.callback(ROUTED_LAYERS.pop, layer, None)
    for name in names:
        own = vars(model).get(name)
        vars(model)[name] = _Guarded(model, name, router)
        cleanup.callback(*((setattr, model, name, own) if own else (vars(model).pop, name)))


@contextmanager
def run_on(
    model: Any,
    mode: Any,
    shots: int = 4096,
    *,
    seed: int | None = None,
    fraction: float = 1.0,
    mitigate: bool = True,
    gradient: str = "auto",
    copies: int = 1,
    max_qubits: int | None = None,
    options: Any = None,
    dry_run: bool = False,
    budget: float | None = None,
    journal: str | PathLike[str] | None = None,
) -> Iterator[Run]:
    """Inside the block, run every circuit layer of ``model`` through a V2 sampler.

    Args:
        model: A torch module, or an estimator such as ``QMLPRegressor`` or a ``Pipeline`` of one.
        mode: A backend or its name, a Runtime ``Session`` or ``Batch``, or a ready V2 sampler.
        shots: For each row through each layer, shared among its measurement bases.
        seed: Seeds a simulator's noise, and the choices of ``fraction`` and SPSA.
        fraction: The share of each batch to run on the backend; the rest is computed exactly.
        mitigate: Whether to undo readout errors in a ``QuantumLayer``, and to subtract the errors
            that pass post-selection in an orthogonal layer.
        gradient: ``"shift"`` for exact shift rules, ``"spsa"`` for one random direction, or
            ``"auto"``, which is the first up to 64 angles a layer.
        copies: The most copies of an orthogonal layer to pack side by side on the device.
        max_qubits: Orthogonal layers wider than this stay exact. By default every layer is sent,
            except in an ``AnomalyDetector``: it sends its 8-qubit layer, as the paper does.
        options: Runtime's ``SamplerOptions``, or a dictionary of them.
        dry_run: Submit nothing and answer exactly; the ``Run`` reports what it would have cost.
        budget: The most QPU seconds, by estimate, for the whole block. Each call of the model is
            rehearsed exactly, and refused before its first job if it would pass this. The default
            is 600 on a device or a fake one, and no limit on other simulators.
        journal: A folder for job ids and results; a rerun takes from it what it can. By default,
            runs on a device use one in the user's data folder until the block ends without error.

    Raises:
        BudgetError: From a call that would pass the budget.
        ValueError: If an argument is out of range, or the model's circuits cannot be routed.
    """
    if shots < 1 or copies < 1 or not 0 <= fraction <= 1 or gradient not in GRADIENTS:
        raise ValueError(
            f"Expected shots >= 1, copies >= 1, 0 <= fraction <= 1 and a gradient in {GRADIENTS}; "
            f"got {shots}, {copies}, {fraction} and {gradient!r}."
        )
    place = Mode(mode, options, seed)
    if copies > 1 and not (place.takes_copies or dry_run):
        raise ValueError("Packed copies do not fit this simulator; pass the fake backend itself.")
    if budget is None:
        budget = DEFAULT_BUDGET if place.paid or device_target(place.backend) else math.inf
    folder = journal or (place.paid and user_data_path("qiskit-qtwin") / "jobs")
    book = Journal(Path(folder)) if folder and not dry_run else None

    def pin(name: object, circuit: QuantumCircuit) -> QuantumCircuit:
        return book.pinned(digest(place.identity, name), circuit) if book else circuit

    # Never a fresh seed: a rerun must ask for the same circuits to find them in the journal.
    rng = np.random.default_rng(seed or 0)
    settings = Settings(place.backend, int(shots), mitigate, gradient, copies, pin, rng)
    widest = max_qubits or getattr(model, "backend_qubits", None) or math.inf
    router = Router(Executor(place, budget, book), settings, fraction, widest)
    router.planning = dry_run
    with ExitStack() as cleanup:
        cleanup.callback(setattr, router, "closed", True)
        _attach(model, router, cleanup)
        yield Run(router)
    if book and not journal:
        book.retire()
