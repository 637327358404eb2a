"""A simply supported steel girder for CalculiX, in N and mm, and what beam theory says of it."""

import shutil
import subprocess
from itertools import product

import numpy as np
import pytest

SPAN = 4000
WIDTH = 100
DEPTH = 200
MODULUS = 210_000
INERTIA = WIDTH * DEPTH**3 / 12
# Those of a C3D20's nodes, in half cells: the corners, then the middles of the edges.
NODE_OFFSETS = "000 200 220 020 002 202 222 022 100 210 120 010 102 212 122 012 001 201 221 021"


def solve(deck):
    """Run ccx on a deck, and return the path of its results."""
    if not shutil.which("ccx"):
        pytest.skip("CalculiX is not installed.")
    subprocess.run(["ccx", deck.stem], cwd=deck.parent, check=True, capture_output=True)
    return deck.with_suffix(".frd")


def write_deck(path, steps, cells=16):
    """Write a step for each list of downward forces and their places along the span."""
    ids = {}
    elements = []
    for i, k in product(range(cells), range(2)):
        keys = [(2 * i + int(a), int(b), 2 * k + int(c)) for a, b, c in NODE_OFFSETS.split()]
        elements.append([ids.setdefault(key, len(ids) + 1) for key in keys])
    pitch = SPAN / cells / 2
    lines = ["*NODE,NSET=NALL"]
    lines += [f"{n},{i * pitch},{j * WIDTH / 2},{k * DEPTH / 4}" for (i, j, k), n in ids.items()]
    lines.append("*ELEMENT,TYPE=C3D20R,ELSET=EALL")
    for number, nodes in enumerate(elements, start=1):
        lines += [",".join(map(str, [number, *nodes[:15], ""])), ",".join(map(str, nodes[15:]))]
    lines += ["*MATERIAL,NAME=STEEL", "*ELASTIC", f"{MODULUS},0.3"]
    lines += ["*SOLID SECTION,ELSET=EALL,MATERIAL=STEEL", "*BOUNDARY"]
    lines += [f"{ids[i, j, 0]},3,3" for i in (0, 2 * cells) for j in range(3)]
    lines += [f"{ids[0, 1, 0]},1,2", f"{ids[2 * cells, 1, 0]},2,2"]
    for forces in steps:
        lines += ["*STEP", "*STATIC", "*CLOAD,OP=NEW"]
        for force, x in forces:
            for j, share in enumerate((1 / 6, 2 / 3, 1 / 6)):
                lines.append(f"{ids[round(x / pitch), j, 4]},3,{-force * share:.6f}")
        lines += ["*NODE FILE", "U", "*EL FILE", "S,E", "*END STEP"]
    path.write_text("\n".join(lines) + "\n")
    return path


def _from_its_side(x, at):
    """Return the distances of x and of the load from the supports on either side of both."""
    return np.minimum(x, at), SPAN - np.maximum(x, at)


def deflection(forces, x):
    """Return the upward displacement of an Euler–Bernoulli beam."""
    total = 0
    for force, at in forces:
        left, right = _from_its_side(x, at)
        total -= force * left * right * (SPAN**2 - left**2 - right**2)
    return total / (6 * SPAN * MODULUS * INERTIA)


def tilt(forces, x):
    """Return the rotation about y."""
    return deflection(forces, x - 0.5) - deflection(forces, x + 0.5)


def soffit_stress(forces, x):
    moment = sum(force * np.prod(_from_its_side(x, at)) / SPAN for force, at in forces)
    return moment * DEPTH / 2 / INERTIA
