"""Circuits compiled to programs, and the exact engines that run them.

``compiler.compile_circuit`` makes a ``Program``. With a readout that is an ``Executable``, which
``statevector.Simulation`` runs on the CPU kernels. Importing this package does not load numba.
"""

from .errors import TooWideError

__all__ = ["TooWideError"]
