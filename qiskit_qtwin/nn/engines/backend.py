"""The engine that sends a layer's circuits to a backend."""

import operator
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, TypeVar

import numpy as np
import torch
from qiskit_machine_learning.neural_networks import NeuralNetwork
from torch import Tensor, nn
from torch.func import debug_unwrap

from ...execution.orthogonal_layers.amplitudes import matrix_gradient_task
from ...execution.tasks import Gradients, TaskOf
from ...qnn import OrthogonalQNN
from ...simulator import TooWideError
from ..dispatch.measured import Measurement, as_array
from ..layers.circuit_layer import circuit_layers
from .autograd import Evaluator, output_dtype, uncompiled
from .base import CircuitEstimator, Engine

if TYPE_CHECKING:
    from ..dispatch.block import Block

_Model = TypeVar("_Model")
_Answer = TypeVar("_Answer")

# Sampled expectation values are never alike, so a rehearsal's must not be: an orthogonal layer
# after them would take such rows for one, and the plan would be too cheap.
_REHEARSAL_NOISE = 1e-3
# Past this width a row takes seconds to simulate, which a rehearsal is not worth.
_MOST_REHEARSED_QUBITS = 22


class BackendEngine(Engine):
    """Sends a share of each batch to a backend, and leaves the rest to the engine it replaced."""

    def __init__(self, block: "Block", replaced: Engine) -> None:
        self.block = block
        self._replaced = replaced

    def __reduce__(self) -> tuple[Callable[..., Engine], tuple[list[Engine], int]]:
        # A copy or pickle made inside the block gets the engine that was replaced.
        return operator.getitem, ([self._replaced], 0)

    @property
    def _active(self) -> bool:
        return not (self.block.paused or self.block.passes.closed)

    @property
    def exact(self) -> bool:
        """False, except inside ``exactly`` or after the block has ended."""
        return not self._active and self._replaced.exact

    @property
    def by_rows(self) -> bool:
        """True unless matrices are measured."""
        return not self.block.by_matrix if self._active else self._replaced.by_rows

    @property
    def planning(self) -> bool:
        """Whether this is a rehearsal or a dry run."""
        return self._active and self.block.dispatcher.planning

    def attach(self, module: nn.Module) -> None:
        """Send the circuit layers of a new module too."""
        if self._active:
            for layer in filter(self.block.sends, circuit_layers(module)):
                self.block.swap_in(layer)

    @contextmanager
    def exactly(self) -> Iterator[None]:
        """Keep all the block's layers off the backend for a while."""
        was_paused = self.block.paused
        self.block.paused = True
        try:
            yield
        finally:
            self.block.paused = was_paused

    def call(self, model: _Model, method: Callable[[_Model], _Answer]) -> _Answer:
        """Check the whole cost of ``method(model)``, and then return it."""
        block = self.block
        block.check_call(model, method, trains=True)
        was_in_call = block.in_call
        block.in_call = True
        try:
            answer = method(model)
        finally:
            block.in_call = was_in_call
        if isinstance(model, CircuitEstimator):
            block.check_sends_some(model, model.circuit_layers())
            for layer in model.circuit_layers():  # A fit may have kept copies of what it trained.
                self.attach(layer)
        return answer

    @uncompiled
    def run(
        self, network: NeuralNetwork, kernel: Evaluator, inputs: Tensor, weight: Tensor
    ) -> Tensor:
        """Return the outputs, of which the block's share of rows is measured."""
        if not self._active:
            return self._replaced.run(network, kernel, inputs, weight)
        rows = inputs.reshape(inputs.shape[:-1].numel(), inputs.shape[-1])
        rows = rows.to(output_dtype(inputs, weight))
        _check_operands(rows, weight)
        block = self.block
        block.check_unrehearsed(inputs)
        chosen = block.dispatcher.choose_rows(network, len(rows), block.fraction, as_array(weight))
        sent = torch.from_numpy(chosen).to(rows.device)
        if not len(sent):
            return self._replaced.run(network, kernel, inputs, weight)
        if self.planning:
            outputs = self._plan(network, kernel, rows, weight, sent)
        elif len(sent) == len(rows):
            outputs = self._measure(network, rows, weight)
        else:
            exact = self._replaced.run(network, kernel, rows, weight)
            outputs = exact.index_copy(0, sent, self._measure(network, rows[sent], weight))
        return outputs.reshape(*inputs.shape[:-1], outputs.shape[-1])

    def _measure(self, network: NeuralNetwork, rows: Tensor, weight: Tensor) -> Tensor:
        outputs_task, gradient_task = _row_tasks(rows, weight)
        outputs = self.block.dispatcher.perform(network, outputs_task, as_array(weight))
        return self.block.passes.record(Measurement(network, outputs, gradient_task), rows, weight)

    def _plan(
        self, network: NeuralNetwork, kernel: Evaluator, rows: Tensor, weight: Tensor, sent: Tensor
    ) -> Tensor:
        dispatcher = self.block.dispatcher
        outputs_task, gradient_task = _row_tasks(rows[sent], weight)
        dispatcher.plan(network, outputs_task)
        outputs = self._unmeasured(network, kernel, rows, weight, all_sent=len(sent) == len(rows))
        if not (dispatcher.dry_run or isinstance(network, OrthogonalQNN)):
            noise = np.random.default_rng(0).uniform(0, _REHEARSAL_NOISE, outputs.shape)
            outputs = outputs + outputs.new_tensor(noise)
        return self._plan_backward(network, outputs, lambda c: gradient_task(c[sent.cpu().numpy()]))

    def _unmeasured(
        self,
        network: NeuralNetwork,
        kernel: Evaluator,
        rows: Tensor,
        weight: Tensor,
        all_sent: bool,
    ) -> Tensor:
        """Return a plan's outputs: the exact ones, or placeholders if those cost too much."""
        dry_run = self.block.dispatcher.dry_run
        width = int(np.prod(network.output_shape))
        is_wide = getattr(network, "num_virtual_qubits", 0) > _MOST_REHEARSED_QUBITS
        if all_sent and is_wide and not dry_run:
            return _placeholders(rows, weight, width)
        try:
            return self._replaced.run(network, kernel, rows, weight)
        except TooWideError:
            if not all_sent:
                raise
        warnings.warn(
            "A layer is too wide to simulate. The dry run's cost is right, but its outputs are "
            "placeholders.",
            stacklevel=2,
        )
        return _placeholders(rows, weight, width)

    def _plan_backward(
        self, network: NeuralNetwork, outputs: Tensor, gradient_task: Callable[[np.ndarray], TaskOf]
    ) -> Tensor:
        def plan(cotangents: Tensor) -> None:
            if self.planning:
                self.block.dispatcher.plan(network, gradient_task(as_array(cotangents)))

        if outputs.requires_grad:
            # A view's hook would be lost if a later layer wrote to it in place.
            outputs = outputs.clone()
            outputs.register_hook(plan)
        return outputs

    def matrix(self, network: NeuralNetwork, exact_matrix: Tensor, weight: Tensor) -> Tensor:
        """Return the measured matrix if the block measures matrices, and else the exact one."""
        if not (self._active and self.block.by_matrix):
            return self._replaced.matrix(network, exact_matrix, weight)
        _check_operands(weight)
        self.block.check_unrehearsed()
        angles = as_array(weight)
        gradient_task = partial(matrix_gradient_task, angles)
        measured = self.block.dispatcher.matrix(network, angles)
        if measured is None or self.planning:
            return self._plan_backward(network, exact_matrix, gradient_task)
        measurement = Measurement(network, measured, gradient_task)
        return self.block.passes.record(measurement, weight).to(exact_matrix)


def _check_operands(*tensors: Tensor) -> None:
    if any(debug_unwrap(tensor, recurse=False) is not tensor for tensor in tensors):
        raise TypeError("torch.func cannot be used inside run_on; pass a batch, and call backward.")
    if not all(tensor.isfinite().all() for tensor in tensors):
        raise ValueError("A circuit's inputs or weights hold NaN or infinity.")


def _row_tasks(
    rows: Tensor, weight: Tensor
) -> tuple[TaskOf[np.ndarray], Callable[[np.ndarray], TaskOf[Gradients]]]:
    """Return the task of the rows' outputs, and that of their gradients for given cotangents."""
    inputs, weights = as_array(rows), as_array(weight)
    wanted = rows.requires_grad, weight.requires_grad

    def gradient_task(cotangents: np.ndarray) -> TaskOf[Gradients]:
        return lambda sampled: sampled.gradients(inputs, weights, cotangents, wanted)

    return lambda sampled: sampled.outputs(inputs, weights), gradient_task


def _placeholders(rows: Tensor, weight: Tensor, width: int) -> Tensor:
    """Return outputs that are all distinct and depend on both operands, so no cost is missed."""
    rng = np.random.default_rng(0)
    mixing = rows.new_tensor(rng.normal(size=(rows.shape[1], width)))
    phases = rows.new_tensor(rng.normal(size=(len(rows), width)))
    return torch.sin(rows @ mixing + weight.sum().to(rows) + phases)
