"""What runs a layer's circuit, and how an estimator lets ``run_on`` choose it."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import wraps
from typing import TYPE_CHECKING, Concatenate, ParamSpec, TypeVar

from qiskit_machine_learning.neural_networks import NeuralNetwork
from torch import Tensor, nn

from .autograd import Evaluator, apply_kernel

if TYPE_CHECKING:
    from ..layers.circuit_layer import CircuitLayer

_Model = TypeVar("_Model")
_Answer = TypeVar("_Answer")
_Arguments = ParamSpec("_Arguments")


class Engine:
    """Runs circuits for layers. This base class runs them exactly, on the CPU kernels."""

    @property
    def exact(self) -> bool:
        """Whether the answers are those of the ideal circuit."""
        return True

    @property
    def by_rows(self) -> bool:
        """Whether every row must pass through ``run``, with no shortcut by the layer's matrix."""
        return False

    @property
    def planning(self) -> bool:
        """Whether this is a rehearsal or a dry run, which should write no file."""
        return False

    def run(
        self, network: NeuralNetwork, kernel: Evaluator, inputs: Tensor, weight: Tensor
    ) -> Tensor:
        """Return a circuit's outputs, differentiably.

        Args:
            network: The circuit and its readout.
            kernel: Evaluates that network on the CPU.
            inputs: Shape (…, inputs).
            weight: Shape (weights,).

        Returns:
            Shape (…, outputs), with the dtype and device of ``inputs``.
        """
        return apply_kernel(kernel, inputs, weight)

    def matrix(self, network: NeuralNetwork, exact_matrix: Tensor, weight: Tensor) -> Tensor:
        """Return the matrix that an orthogonal layer is to apply, in place of the exact one."""
        return exact_matrix

    def attach(self, module: nn.Module) -> None:
        """Take on the circuit layers of a module that an estimator has just built."""

    def exactly(self) -> AbstractContextManager[None]:
        """Return a context that keeps an estimator's own bookkeeping off the backend."""
        return nullcontext()

    def call(self, model: _Model, method: Callable[[_Model], _Answer]) -> _Answer:
        """Return ``method(model)``, a call whose circuits are to fit in a budget together."""
        return method(model)


KERNELS = Engine()


class CircuitEstimator:
    """A base class for estimators that ``run_on`` can send to a backend.

    A subclass lists its layers in ``circuit_layers``, marks each public method that reaches them
    with ``whole_call``, and in ``fit`` hands each new network to ``self.engine.attach``.
    """

    engine: Engine = KERNELS

    def circuit_layers(self) -> list["CircuitLayer"]:
        """Return the layers that ``run_on`` sends; there are none before ``fit``."""
        raise NotImplementedError


def _engine_of(model: object) -> Engine:
    if not isinstance(model, nn.Module):
        return getattr(model, "engine", KERNELS)
    engines = (vars(module).get("engine") for module in model.modules())
    return next((e for e in engines if isinstance(e, Engine) and not e.exact), KERNELS)


def whole_call(
    method: Callable[Concatenate[_Model, _Arguments], _Answer],
) -> Callable[Concatenate[_Model, _Arguments], _Answer]:
    """Mark a method of an estimator or module whose whole cost ``run_on`` must check first.

    Under a budget the method runs twice: once as a rehearsal, on a shallow copy of its object.
    """

    @wraps(method)
    def checked(
        model: _Model, /, *arguments: _Arguments.args, **options: _Arguments.kwargs
    ) -> _Answer:
        engine = _engine_of(model)
        if engine.exact:
            return method(model, *arguments, **options)
        return engine.call(model, lambda own: method(own, *arguments, **options))

    return checked
