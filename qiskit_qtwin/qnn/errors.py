"""An error that code written for either library catches."""

from qiskit_machine_learning.exceptions import QiskitMachineLearningError


class NetworkError(QiskitMachineLearningError, ValueError):
    """A wrong shape or argument, where the stock class raises ``QiskitMachineLearningError``."""

    def __str__(self) -> str:
        return self.message  # Qiskit's errors put it in quotes.
