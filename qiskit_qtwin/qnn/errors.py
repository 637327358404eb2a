"""Refusing a network or its arguments."""

from qiskit_machine_learning.exceptions import QiskitMachineLearningError


class NetworkError(QiskitMachineLearningError, ValueError):
    """A wrong shape or argument, where the stock class raises ``QiskitMachineLearningError``."""

    def __str__(self) -> str:
        return self.message  # Qiskit's errors put it in quotes.


def check_convertible(network: object, stock: type, ours: type) -> None:
    """Refuse a network whose circuit and parameters are not all that its outputs depend on.

    Args:
        network: What ``from_qnn`` was given.
        stock: The class of Qiskit Machine Learning that it is.
        ours: The exact counterpart of that class.

    Raises:
        TypeError: If it is of a subclass with a forward pass of its own.
    """
    kind = type(network)
    base = ours if isinstance(network, ours) else stock
    for method in ("forward", "_forward", "_postprocess", "_forward_postprocess"):
        if getattr(kind, method, None) is not getattr(base, method, None):
            raise TypeError(
                f"{kind.__name__} has its own {method}, which from_qnn would lose. Keep that "
                "network, and give it a CompiledEstimator or CompiledSampler."
            )
