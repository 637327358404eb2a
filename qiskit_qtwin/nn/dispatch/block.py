"""What the engines of one ``run_on`` block share."""

from collections.abc import Callable
from typing import TypeVar
from weakref import WeakKeyDictionary

from torch import Tensor

from ...errors import BudgetError
from ...execution.dispatcher import Dispatcher
from ...qnn import OrthogonalQNN
from ..engines.backend import BackendEngine
from ..engines.base import CircuitEstimator, Engine
from ..layers.circuit_layer import CircuitLayer
from .call_watch import CallWatch, plan_one_pass
from .measured import BackwardPasses
from .rehearsal import rehearsal, rehearse

_Model = TypeVar("_Model")


class Block:
    """What the engines of one ``run_on`` block share, and the record of what they replaced.

    Args:
        dispatcher: Performs or plans the tasks.
        fraction: The share of each batch to send.
        by_matrix: Whether orthogonal layers are measured as matrices.
        max_qubits: Orthogonal layers wider than this are left as they are.

    Attributes:
        watch: Notices the calls of the model that cannot be rehearsed, if there may be any.
    """

    def __init__(
        self, dispatcher: Dispatcher, *, fraction: float, by_matrix: bool, max_qubits: float
    ) -> None:
        self.dispatcher = dispatcher
        self.fraction = fraction
        self.by_matrix = by_matrix
        self.max_qubits = max_qubits
        self.passes = BackwardPasses(dispatcher)
        self.paused = False
        self.in_call = False
        self.watch: CallWatch | None = None
        self._layers: WeakKeyDictionary[CircuitLayer, Engine | None] = WeakKeyDictionary()
        self._estimators: list[tuple[CircuitEstimator, Engine | None]] = []

    def sends(self, layer: CircuitLayer) -> bool:
        """Return whether a layer is narrow enough to be sent."""
        network = layer.neural_network
        if isinstance(network, OrthogonalQNN):
            return network.subspace.layout.num_qubits <= self.max_qubits
        return True

    def has(self, layer: CircuitLayer) -> bool:
        """Return whether a layer has an engine of this block."""
        return layer in self._layers

    def swap_in(self, holder: CircuitLayer | CircuitEstimator) -> None:
        """Give a layer or an estimator an engine of this block."""
        if isinstance(holder.engine, BackendEngine) and not holder.engine.block.passes.closed:
            if holder.engine.block is self:
                return
            raise ValueError("This model is already inside a run_on block.")
        own = vars(holder).get("engine")
        if isinstance(holder, CircuitLayer):
            self._layers[holder] = own
        else:
            self._estimators.append((holder, own))
        holder.engine = BackendEngine(self, holder.engine)

    def close(self) -> None:
        """Give everything its own engine back."""
        self.passes.closed = True
        self.watch = None
        self.dispatcher.executor.budget.stop_clock()
        swapped: list[tuple[CircuitLayer | CircuitEstimator, Engine | None]]
        swapped = [*self._layers.items(), *self._estimators]
        for holder, own in swapped:
            if own is None:
                del holder.engine
            else:
                holder.engine = own

    def check_sends_some(self, model: object, layers: list[CircuitLayer]) -> None:
        """Raise ``ValueError`` unless one of a model's layers goes to the backend."""
        name = type(model).__name__
        if not layers:
            raise ValueError(
                f"This {name} has no circuit to send: run_on needs a model whose circuits are "
                "qiskit_qtwin layers, or a fitted estimator of them. Make a layer of a stock "
                "network or TorchConnector with QuantumLayer.from_qnn."
            )
        if not any(map(self.sends, layers)):
            raise ValueError(
                f"Every circuit of this {name} is wider than max_qubits={self.max_qubits}, so none "
                'would be sent. Raise it, or pass measure="matrix".'
            )

    def rehearse(self, work: Callable[[], object]) -> None:
        """Rehearse some calls together under a budget."""
        if self.dispatcher.rehearses and not self.passes.closed:
            self.watch = None  # The user checks such calls, and better than an estimate can.
            with rehearsal(self.dispatcher):
                work()

    def check_unrehearsed(self, inputs: Tensor | None = None) -> None:
        """At the first circuit of a call that was not rehearsed, check a pass through all layers.

        Args:
            inputs: Those of that circuit, unless its matrix is measured.
        """
        if not (self.dispatcher.rehearses and self.watch and self.watch.is_new_call()):
            return
        is_batch = inputs is not None and inputs.ndim > 1 and inputs.numel()
        examples = len(inputs.detach().unique(dim=0)) if inputs is not None and is_batch else 1
        try:
            with rehearsal(self.dispatcher):
                for layer in filter(self.has, self.watch.layers()):
                    plan_one_pass(layer, examples)
        except BudgetError as error:
            raise BudgetError(
                f"{error} This call could not be rehearsed, so each example was counted once "
                "through every layer. For its true cost, call run.rehearse(work) first."
            ) from None

    def check_call(
        self, model: _Model, method: Callable[[_Model], object], trains: bool = False
    ) -> None:
        """Rehearse a call under a budget, unless it is part of one that was rehearsed."""
        if self.dispatcher.rehearses and not (self.in_call or self.paused or self.passes.closed):
            rehearse(self.dispatcher, model, method, trains)
