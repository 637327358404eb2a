"""Exact simulation of noisy circuits, by Pauli transfer matrices."""
