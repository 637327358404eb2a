from types import SimpleNamespace

import numpy as np
import pytest

from qiskit_qtwin import option_rules as rules

SHARE = rules.number(above=0, at_most=0.5)


@pytest.mark.parametrize(
    ("rule", "allowed", "refused"),
    [
        (rules.COUNT, [1, np.int64(3)], [0, 1.0, "1", None]),
        (SHARE, [0.5, np.float32(0.1)], [0, 0.6, np.nan, [0.1]]),
        (rules.number(at_least=0, below=1) | rules.NONE, [0, None], [1, -np.inf]),
        (rules.one_of(["a", "b"]), ["a"], ["c", None, np.array(["a", "b"])]),
        (rules.sequence_of(rules.COUNT), [(), [2, 3], np.array([4])], [4, [0], np.array(4), "4"]),
        (rules.RANDOM_STATE, [None, 0, np.random.RandomState(0)], [-1, 2**32, 0.5]),
    ],
)
def test_a_rule_allows_what_it_names_and_no_more(rule, allowed, refused):
    assert all(map(rule.allows, allowed))
    assert not any(map(rule.allows, refused))


def test_the_error_says_what_was_expected_and_what_came():
    with pytest.raises(ValueError, match=r"'rate' .* above 0 and at most 0.5, or None. Got '1%'"):
        rules.check_options(SimpleNamespace(rate="1%"), {"rate": SHARE | rules.NONE})
