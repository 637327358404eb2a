"""Distributions over the weights of a torch model."""
