"""Transpiler passes for circuits of reconfigurable beam splitter (RBS) gates."""

from collections import Counter
from itertools import pairwise

import rustworkx as rx
from qiskit.circuit import QuantumCircuit, Qubit
from qiskit.converters import circuit_to_dag
from qiskit.dagcircuit import DAGCircuit, DAGNode, DAGOpNode
from qiskit.dagcircuit.collect_blocks import BlockCollector
from qiskit.transpiler import AnalysisPass, Layout, Target, TransformationPass

from .. import linalg
from ..circuit import RBSGate, orthogonal_layer
from .placement import Lines


def _is_rbs(node: DAGNode) -> bool:
    return isinstance(node, DAGOpNode) and node.name == "rbs" and isinstance(node.op, RBSGate)


def _loader_gates(dag: DAGCircuit) -> set[DAGOpNode]:
    """The RBS gates that spread an excitation to a fresh qubit.

    No pass joins one of these with a later gate: that would compute the layer classically.
    """
    used: set[Qubit] = set()
    loader = set()
    for node in dag.topological_op_nodes():
        if _is_rbs(node) and not used.issuperset(node.qargs):
            loader.add(node)
        if not node.is_directive():
            used.update(node.qargs)
    return loader


def _as_line(pairs: list[tuple[Qubit, ...]]) -> list[Qubit] | None:
    """The qubits in the order of the line that the pairs form, or None if they form none."""
    qubits = list(dict.fromkeys(qubit for pair in pairs for qubit in pair))
    graph = rx.PyGraph(multigraph=False)
    index = dict(zip(qubits, graph.add_nodes_from(qubits), strict=True))
    graph.add_edges_from_no_data([(index[a], index[b]) for a, b in pairs])
    degrees = [graph.degree(node) for node in graph.node_indices()]
    if not pairs or max(degrees) > 2 or degrees.count(1) != 2 or not rx.is_connected(graph):
        return None
    end = degrees.index(1)
    return [qubits[end], *(qubits[node] for _, node in rx.dfs_edges(graph, end))]


class MergeRBS(TransformationPass):
    """Join each ``RBSGate`` with the next on the same two qubits, and drop those of angle 0.

    The gates of a loader are never joined with later ones, since that would compute the layer
    classically.

    Examples:
        >>> circuit = orthogonal_layer(2, [(0, 1), (0, 1), (0, 1)])
        >>> MergeRBS()(circuit).size()  # The first gate counts as a loader.
        2
    """

    def run(self, dag: DAGCircuit) -> DAGCircuit:
        """Join the gates of a circuit, in place.

        Args:
            dag: The circuit.

        Returns:
            The same graph.
        """
        loader = _loader_gates(dag)
        for node in list(filter(_is_rbs, dag.topological_op_nodes())):
            before = list(dag.quantum_predecessors(node))
            angle = node.op.params[0]
            if len(before) == 1 and _is_rbs(before[0]) and before[0] not in loader:
                angle += before[0].op.params[0] * (1 if before[0].qargs == node.qargs else -1)
                dag.remove_op_node(before[0])
                node = dag.substitute_node(node, RBSGate(angle))
            if isinstance(angle, float | int) and angle == 0:
                dag.remove_op_node(node)
        return dag


class DropUnusedRBS(TransformationPass):
    """Drop each ``RBSGate`` that acts on ``|00⟩`` or, if there are measurements, reaches none."""

    def run(self, dag: DAGCircuit) -> DAGCircuit:
        """Drop the unused gates of a circuit, in place.

        Args:
            dag: The circuit, whose qubits start in ``|0⟩``.

        Returns:
            The same graph.
        """
        for direction in (1, -1) if "measure" in dag.count_ops(recurse=False) else (1,):
            reached: set[Qubit] = set()
            for node in list(dag.topological_op_nodes())[::direction]:
                if _is_rbs(node) and reached.isdisjoint(node.qargs):
                    dag.remove_op_node(node)
                elif node.name not in ("barrier", "delay"):
                    reached.update(node.qargs)
        return dag


class ResynthesizeAsBrick(TransformationPass):
    """Rewrite a block of bound ``RBSGate`` on a line as a brick, if shallower and no larger.

    A brick has gates on the even and the odd pairs of neighbours in turn. On a line, the gates'
    matrix on one excitation fixes their action on every state, so the rewrite is exact.
    """

    def run(self, dag: DAGCircuit) -> DAGCircuit:
        """Rewrite the blocks of a circuit, in place.

        Args:
            dag: The circuit.

        Returns:
            The same graph.
        """
        loader = _loader_gates(dag)
        blocks = BlockCollector(dag).collect_all_matching_blocks(
            lambda node: _is_rbs(node) and node not in loader and not node.is_parameterized(),
            collect_from_back=True,
        )
        for block in blocks:
            line = _as_line([node.qargs for node in block])
            if line and len(block) >= len(line) * (len(line) - 1) // 2:
                self._rewrite(dag, block, {qubit: index for index, qubit in enumerate(line)})
        return dag

    def _rewrite(self, dag: DAGCircuit, block: list[DAGOpNode], place: dict[Qubit, int]) -> None:
        from ..simulator.givens import orthogonal_matrix  # Loads numba, which is slow.

        given = linalg.Layout.of(
            [[place[qubit] for qubit in node.qargs] for node in block], len(place)
        )
        matrix = orthogonal_matrix(given, [float(node.op.params[0]) for node in block])
        layout, angles = linalg.angles_from_matrix(matrix, "brick")
        brick: QuantumCircuit = orthogonal_layer(len(place), layout).assign_parameters(angles)
        if brick.depth() < orthogonal_layer(len(place), given).depth():
            node = dag.replace_block_with_op(block, brick.to_gate(), place)
            dag.substitute_node_with_dag(node, circuit_to_dag(brick))


class LineLayout(AnalysisPass):
    """Place a circuit whose gates form one line on the device's least noisy line of qubits.

    Qubit other circuit is left without a layout, for another pass to place.

    Args:
        target: The device, with its coupling map and calibration.
    """

    def __init__(self, target: Target) -> None:
        super().__init__()
        self.target = target

    def run(self, dag: DAGCircuit) -> None:
        """Set ``property_set["layout"]``, if the circuit is a line and the device has one as long.

        Args:
            dag: The circuit.
        """
        links = [
            node.qargs for node in dag.op_nodes(include_directives=False) if len(node.qargs) > 1
        ]
        line = _as_line(links) if all(len(link) == 2 for link in links) else None
        if line and len(line) == dag.num_qubits():
            counts = Counter(map(frozenset, links))
            if best := Lines(self.target, [counts[frozenset(p)] for p in pairwise(line)]).best():
                layout = Layout(dict(zip(line, best, strict=True)))
                for register in dag.qregs.values():
                    layout.add_register(register)
                self.property_set["layout"] = layout
