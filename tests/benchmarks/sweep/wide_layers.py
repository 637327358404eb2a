"""Layers too wide for one circuit."""

from qiskit_qtwin.linalg import Layout
from qiskit_qtwin.transpiler import cut_layout, cutting
from tests.benchmarks.sweep.cases import case


@case("`cut_layout` and `Piece`, a pyramid to 24 outputs, inputs", 27, 216, 648)
def _(width):
    layout = Layout.of("pyramid", width, 24)

    def cut():
        cutting._cut.cache_clear()
        return cut_layout(layout)

    return cut
