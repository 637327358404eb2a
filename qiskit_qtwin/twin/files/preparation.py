"""From cases as files hold them to those that a twin trains on, and what to tell of the result."""

from collections.abc import Sequence

import pandas as pd

from ...io.cases import CaseSet
from ...io.cases.annotated import annotated_tables
from ..analysis.comparison import split_cases
from ..regressor import QMLPRegressor
from ..superposition import superposed
from ..wild_values import without_wild_values

Tables = tuple[pd.DataFrame, pd.DataFrame]

_USUAL_COVERAGE = 0.95


def training_cases(
    cases: CaseSet,
    *,
    keep_wild_values: bool = False,
    load_ranges: Sequence[tuple[float, float]] = (),
    count: int | None = None,
    seed: int = 0,
) -> CaseSet:
    """Return the cases that are fit to train on, with a note on each that was left out.

    Args:
        cases: As they were read.
        keep_wild_values: Whether to keep a case with a value that the others contradict.
        load_ranges: If given, the cases are unit loads, to be superposed over these ranges.
        count: The number of superposed cases, or None for the usual one.
        seed: Seeds their load factors.

    Raises:
        ValueError: If no case is complete, or the ranges do not match the cases.
    """
    if load_ranges:
        return superposed(cases, load_ranges, count, seed)
    if count is not None:
        raise ValueError("--cases counts superposed cases, so it needs --load-range.")
    cases = cases.complete_rows()
    return cases if keep_wild_values else without_wild_values(cases)


def tables_to_compare(cases: CaseSet, test: CaseSet | None, seed: int) -> tuple[Tables, Tables]:
    """Return sensors and fields to fit on, and to test on: those of ``test``, or else a fifth."""
    if test is None:
        return split_cases(*annotated_tables(cases), seed=seed)
    return annotated_tables(cases), annotated_tables(test.like(cases))


def notes_on_too_few(twin: QMLPRegressor, case_count: int) -> list[str]:
    """Return what to do if a twin had too few cases to give intervals, which ``watch`` needs."""
    try:
        twin.check_coverage(_USUAL_COVERAGE)
    except ValueError:
        return [
            f"{case_count:,} cases are too few for intervals, so `watch` and `serve` will refuse "
            "this twin. If they are unit loads on a linear structure, state how far each may be "
            "scaled, as in `--load-range 0:1 --load-range -1:1`; otherwise solve more cases."
        ]
    return []


def accuracy_line(twin: QMLPRegressor) -> str:
    """Return a sentence on a twin's error on held-out cases, for each of several quantities."""
    by_quantity = twin.validation_nrmse_by_quantity_
    parts = ", ".join(f"{name} {error:.3g}" for name, error in by_quantity.items())
    detail = f" ({parts})" if len(by_quantity) > 1 else ""
    return f"Validation NRMSE {twin.validation_nrmse_:.3g}{detail}."
