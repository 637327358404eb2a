"""Judging a twin: metrics, baselines, comparisons, clusters and sensor placement."""
