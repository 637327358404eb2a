"""Orthogonal layers on a backend: whole or cut into pieces, row by row or as a matrix."""
