"""Vector instructions for numba, and routines built on them."""
