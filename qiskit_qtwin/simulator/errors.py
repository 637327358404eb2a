"""The limit of exact simulation."""

MAX_QUBITS = 28
"""A gradient at this size holds two states of 4 GiB each in double precision."""


class TooWideError(ValueError):
    """The state is too large to simulate, though a device may still run the circuit."""


def check_width(num_qubits: int) -> None:
    """Refuse a state or a distribution of ``num_qubits`` qubits if it is too large.

    Raises:
        TooWideError: If there are more than ``MAX_QUBITS``.
    """
    if num_qubits > MAX_QUBITS:
        raise TooWideError(
            f"Too many qubits: the outputs depend on more than {MAX_QUBITS} qubits, "
            "which is the limit of exact simulation."
        )
