"""Layers too wide for one circuit."""

import torch

from qiskit_qtwin import nn, run_on
from qiskit_qtwin.linalg import Layout
from qiskit_qtwin.transpiler import cut_layout, cutting
from tests.benchmarks.sweep.backends import fez
from tests.benchmarks.sweep.cases import case


@case("`cut_layout` and `Piece`, a pyramid to 24 outputs, inputs", 27, 216, 648)
def _(width):
    layout = Layout.of("pyramid", width, 24)

    def cut():
        cutting._cut.cache_clear()
        return cut_layout(layout)

    return cut


@case("`run_on` FakeFez, the matrix of a pyramid to 8 outputs, inputs", 27, 216)
def _(width):
    layer = nn.OrthoLinear(width, 8)

    def measure():
        with torch.no_grad(), run_on(layer, fez(), measure="matrix"):
            return layer.matrix()

    return measure
