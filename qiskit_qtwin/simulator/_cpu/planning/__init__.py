"""Plain Python that simplifies a list of Pauli rotations and packs it for the kernels."""
