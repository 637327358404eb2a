"""Calibrating a twin for a site."""

from copy import deepcopy

import numpy as np

from tests.benchmarks.sweep.cases import case
from tests.benchmarks.sweep.commands import on_tables
from tests.benchmarks.sweep.twins import bridge, fitted


@case("calibrate, for a `SiteCalibration`, rows", 100, 10_000, 100_000)
def _(rows):
    model, air = deepcopy(fitted()), np.sin(np.arange(rows) / 23)[:, None]
    readings = np.c_[bridge(rows).sensors + 5e-6 * (1 + air), air]
    return lambda: model.calibrate(readings, "air")


case("`qtwin twin calibrate`, rows", 100, 10_000)(on_tables("calibrate twin.qtwin x.csv -o out"))
