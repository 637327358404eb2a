"""The numba kernels and their vector code. Nothing here knows of Qiskit or torch."""
