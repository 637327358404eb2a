import subprocess
import sys

import numpy as np
import pytest

from qiskit_qtwin.io.units import UnitError, convert


@pytest.mark.parametrize(
    ("source", "target", "two_becomes"),
    [
        ("rad", "mrad", 2000),
        ("MRAD", "µrad", 2000),
        ("Deg", "rad", np.pi / 90),
        ("arcsec", "°", 2 / 3600),
        ("µε", "µm/m", 2),
        ("uE", "Strain", 2e-6),
        ("mm/m", "microstrain", 2000),
        ("%", "με", 20_000),
        ("deg C", "K", 275.15),
        ("C", "*F", 35.6),
        ("°F", "℃", -50 / 3),
        ("KN", "Newtons", 2000),
        ("N/mm²", "kPa", 2000),
        ("kNm", "Nm", 2000),
        ("g", "m/s2", 2 * 9.80665),
        ("mg", "m/s^2", 2e-3 * 9.80665),
        ("g", "kg", 0.002),
        ("mil", "[mm]", 0.0508),
        ("nm", "m", 2e-9),
        ("mV/V", "V/V", 0.002),
        ("Vx10^-5", "Vx10^-5", 2),
        ("", "mm", 2),
        ("mm", "-", 2),
    ],
)
def test_loggers_spellings(source, target, two_becomes):
    assert convert(np.array(2.0), source, target) == pytest.approx(two_becomes, rel=1e-12)


def test_a_difference_takes_no_offset():
    assert convert(np.array(5.0), "°C", "°F", difference=True) == pytest.approx(9)


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("mm", "rad"),
        ("mrad", "µε"),
        ("deg", "%"),
        ("mV/V", "µm/m"),
        ("Hz", "rad/s"),
        ("digits", "mm"),
        ("dB", "%"),
        ("9**9**9", "m"),
        ("m/(", "m"),
    ],
)
def test_what_cannot_be_converted_names_both(source, target):
    with pytest.raises(UnitError) as error:
        convert(np.ones(1), source, target, "S1")
    assert f"S1 from {source!r} to {target!r}" in str(error.value)


def test_pint_is_not_loaded_for_two_spellings_of_one_unit():
    code = (
        "import sys; from qiskit_qtwin.io.units import conversion; conversion('deg C', '°C');"
        "conversion('mm', ''); assert 'pint' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
