"""Measured values as nodes of torch's autograd, whose backward pass is measured too."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NoReturn
from weakref import WeakSet

import numpy as np
import torch
from qiskit_machine_learning.neural_networks import NeuralNetwork
from torch import Tensor

from ...execution.dispatcher import Dispatcher
from ...execution.jobs.budget import Cost
from ...execution.tasks import Gradients, TaskOf
from ..engines.autograd import Context


def as_array(tensor: Tensor) -> np.ndarray:
    """Return a copy of a tensor's values in double precision."""
    return tensor.detach().to("cpu", torch.float64, copy=True).contiguous().numpy()


@dataclass(frozen=True, eq=False)
class Measurement:
    """A batch's outputs, and how to measure their gradients.

    Attributes:
        network: The circuit that was run.
        outputs: What came back.
        gradient_task: Maps the outputs' cotangents to the task that gives the gradient by each
            operand.
    """

    network: NeuralNetwork
    outputs: np.ndarray
    gradient_task: Callable[[np.ndarray], TaskOf[np.ndarray | Gradients]]


class BackwardPasses:
    """Puts measurements in the graph, and checks each backward pass whole before its first job."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher
        self._nodes: WeakSet[Context] = WeakSet()
        self._checked: WeakSet[Context] = WeakSet()
        self.closed = False

    def record(self, measurement: Measurement, *operands: Tensor) -> Tensor:
        """Return the outputs as a function of the operands, in the first one's dtype and device."""
        outputs = _Measured.apply(self, measurement, *operands)
        if outputs.grad_fn is not None:
            self._nodes.add(outputs.grad_fn)
        return outputs

    def gradients(self, node: Context, cotangents: np.ndarray) -> list[np.ndarray]:
        """Measure the gradients of one node of the pass that is under way."""
        if self.closed:
            raise RuntimeError("The run_on block has ended; call backward inside it.")
        measurement: Measurement = node.measurement
        task_of = measurement.gradient_task(cotangents)
        if self._dispatcher.rehearses and node not in self._checked:
            self._check_pass(node, self._dispatcher.cost(measurement.network, task_of))
        self._checked.discard(node)
        operands = [as_array(operand) for operand in node.saved_tensors]
        gradients = self._dispatcher.perform(measurement.network, task_of, *operands)
        return list(gradients) if isinstance(gradients, tuple) else [gradients]

    def _check_pass(self, first: Context, cost: Cost) -> None:
        # Torch has no public way to ask this; its own register_multi_grad_hook asks so too.
        reached = torch._C._will_engine_execute_node
        others = [node for node in self._nodes if node is not first and reached(node)]
        for node in others:
            measurement: Measurement = node.measurement
            # Any cotangents will do for the cost, so long as no two rows are alike.
            cotangents = np.random.default_rng(0).normal(size=measurement.outputs.shape)
            task_of = measurement.gradient_task(cotangents)
            cost += self._dispatcher.cost(measurement.network, task_of)
        self._dispatcher.executor.budget.check(cost)
        self._checked = WeakSet(others)


class _Measured(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Context, passes: BackwardPasses, measurement: Measurement, *operands: Tensor
    ) -> Tensor:
        ctx.passes = passes
        ctx.measurement = measurement
        ctx.save_for_backward(*operands)
        return operands[0].new_tensor(measurement.outputs)

    @staticmethod
    def backward(ctx: Context, cotangents: Tensor) -> tuple[Tensor | None, ...]:
        gradients = ctx.passes.gradients(ctx, as_array(cotangents))
        operands = ctx.saved_tensors
        measured = (
            _MeasuredGradient.apply(operand.new_tensor(gradient), cotangents, *operands)
            for operand, gradient in zip(operands, gradients, strict=True)
        )
        return None, None, *measured


class _MeasuredGradient(torch.autograd.Function):
    """Refuses to be differentiated.

    ``once_differentiable`` would not do: under constant cotangents it passes a gradient off as a
    constant, and a loss on that gradient silently loses its term.
    """

    @staticmethod
    def forward(ctx: Context, gradient: Tensor, *sources: Tensor) -> Tensor:
        return gradient.clone()

    @staticmethod
    def backward(ctx: Context, cotangents: Tensor) -> NoReturn:
        raise RuntimeError(
            "A backend measures only first derivatives, and this loss depends on one. Train it "
            "outside run_on, or write the inner derivative as a difference of outputs."
        )
