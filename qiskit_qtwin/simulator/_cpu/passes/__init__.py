"""The loops over a tile of statevectors, from which the kernels are put together."""
