"""Checks of an estimator's options, with errors that say what was expected and what came."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np


@dataclass(frozen=True)
class Rule:
    """The values that one option may take. ``first | second`` allows those of either rule.

    Args:
        expected: Words that complete "The option must be ...".
        allows: Says whether a value is allowed.
    """

    expected: str
    allows: Callable[[object], bool]

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(
            f"{self.expected}, or {other.expected}",
            lambda value: self.allows(value) or other.allows(value),
        )


def check_options(estimator: object, rules: Mapping[str, Rule]) -> None:
    """Check an estimator's options. Call it in ``fit``: scikit-learn wants no check before that.

    Args:
        estimator: Holds each option as an attribute.
        rules: The rule for each option, by its name.

    Raises:
        ValueError: For the first option that breaks its rule.
    """
    for name, rule in rules.items():
        value = getattr(estimator, name)
        if not rule.allows(value):
            raise ValueError(
                f"The {name!r} parameter of {type(estimator).__name__} must be {rule.expected}. "
                f"Got {value!r}."
            )


def one_of(choices: Iterable[str]) -> Rule:
    """Return the rule that allows only these words."""
    words = tuple(choices)
    return Rule(
        f"one of {', '.join(map(repr, words))}",
        lambda value: isinstance(value, str) and value in words,
    )


def instance_of(kinds: type | tuple[type, ...], expected: str) -> Rule:
    """Return the rule that allows instances of ``kinds``, which errors call ``expected``."""
    return Rule(expected, lambda value: isinstance(value, kinds))


def number(
    *,
    above: float | None = None,
    at_least: float | None = None,
    below: float | None = None,
    at_most: float | None = None,
    whole: bool = False,
) -> Rule:
    """Return the rule that allows finite numbers within the given bounds, whole ones if asked."""
    bounds = {"above": above, "at least": at_least, "below": below, "at most": at_most}
    limits = " and ".join(f"{word} {bound}" for word, bound in bounds.items() if bound is not None)

    def allows(value: object) -> bool:
        if not isinstance(value, Integral if whole else Real):
            return False
        size = float(value)  # type: ignore[arg-type]
        return (
            math.isfinite(size)
            and (above is None or size > above)
            and (at_least is None or size >= at_least)
            and (below is None or size < below)
            and (at_most is None or size <= at_most)
        )

    kind = "a whole number" if whole else "a number"
    return Rule(f"{kind} that is {limits}" if limits else kind, allows)


def sequence_of(rule: Rule) -> Rule:
    """Return the rule that allows a list, tuple or 1D array whose items all follow ``rule``."""

    def allows(value: object) -> bool:
        items = value.tolist() if isinstance(value, np.ndarray) else value
        return isinstance(items, list | tuple | range) and all(map(rule.allows, items))

    return Rule(f"a sequence with each item {rule.expected}", allows)


NONE = Rule("None", lambda value: value is None)
BOOLEAN = instance_of((bool, np.bool_), "True or False")
COUNT = number(at_least=1, whole=True)
POSITIVE = number(above=0)
VERBOSE = BOOLEAN | number(at_least=0, whole=True)
# NumPy's RandomState takes seeds of 32 bits.
RANDOM_STATE = (
    number(at_least=0, below=2**32, whole=True)
    | instance_of(np.random.RandomState, "a RandomState")
    | NONE
)
