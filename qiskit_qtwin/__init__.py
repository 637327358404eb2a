"""Hybrid quantum models for structural digital twins, on fast exact circuit kernels."""
