"""Pairs of sensor readings and fields, from tables and FE results."""

from .case_set import CaseSet, Side
from .reading import files_of_cases, load_candidates, load_cases, read_cases

__all__ = ["CaseSet", "Side", "files_of_cases", "load_candidates", "load_cases", "read_cases"]
