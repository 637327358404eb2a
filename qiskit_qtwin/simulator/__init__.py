"""Circuits compiled to programs, and the exact engines that run them.

``compilation.compiler.compile_circuit`` makes a ``Program``. With a readout that is an
``Executable``, which ``statevector.Simulation`` runs on the CPU kernels and ``in_torch`` runs in
plain torch. ``givens`` simulates orthogonal layers, and ``noisy`` a device's errors. Importing this
package does not load numba.

Throughout, *cotangents* are the gradients of a loss by the outputs, and the *adjoint* is its
gradient by the state.
"""

from .errors import TooWideError

__all__ = ["TooWideError"]
