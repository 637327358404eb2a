"""Qiskit parameter expressions as nodes of a tape."""

from collections.abc import Sequence
from functools import reduce
from typing import TYPE_CHECKING

from qiskit.circuit import Parameter, ParameterExpression

from .._cpu.tape import Op, TapeBuilder

if TYPE_CHECKING:
    from sympy import Expr

_FOLDS = {"Add": Op.ADD, "Mul": Op.MULTIPLY, "Pow": Op.POWER}
_FUNCTIONS = {
    "sin": Op.SIN,
    "cos": Op.COS,
    "tan": Op.TAN,
    "asin": Op.ASIN,
    "acos": Op.ACOS,
    "atan": Op.ATAN,
    "exp": Op.EXP,
    "log": Op.LOG,
    "Abs": Op.ABS,
    "sign": Op.SIGN,
}


class AngleCompiler:
    """Turns the angles of one circuit into nodes of ``tape``.

    Args:
        inputs: The parameters that differ from row to row, in order.
        weights: The parameters that all rows share, in order.
    """

    def __init__(self, inputs: Sequence[Parameter], weights: Sequence[Parameter]) -> None:
        self.tape = TapeBuilder()
        # Names are unique within a circuit, and they are all that SymPy keeps of a parameter.
        self._leaves = {
            parameter.name: (op, column)
            for op, parameters in ((Op.INPUT, inputs), (Op.WEIGHT, weights))
            for column, parameter in enumerate(parameters)
        }

    def node(self, angle: ParameterExpression | float) -> int:
        """Return the index of the node that computes ``angle``.

        Raises:
            ValueError: If the angle is complex or uses a function with no derivative here.
        """
        if isinstance(angle, Parameter):
            return self._leaf(angle.name)
        if isinstance(angle, ParameterExpression):
            return self._from_sympy(angle.sympify(), angle)
        return self.tape.constant(float(angle))

    def _leaf(self, name: str) -> int:
        op, column = self._leaves[name]
        return self.tape.node(op, column)

    def _from_sympy(self, tree: "Expr | float", angle: ParameterExpression) -> int:
        if isinstance(tree, int | float) or (tree.is_number and tree.is_real):
            return self.tape.constant(float(tree))
        if tree.is_Symbol:
            return self._leaf(tree.name)
        name = type(tree).__name__
        operands = [self._from_sympy(operand, angle) for operand in tree.args]
        if name in _FOLDS:
            return reduce(lambda left, right: self.tape.node(_FOLDS[name], left, right), operands)
        if name in _FUNCTIONS:
            return self.tape.node(_FUNCTIONS[name], *operands)
        if name in ("conjugate", "re"):
            return operands[0]
        if name == "im":
            return self.tape.constant(0.0)
        raise ValueError(f"Unsupported term {tree} in the gate angle {angle}: angles must be real.")
