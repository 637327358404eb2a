"""Each kind of circuit as the pair that ``apply_kernel`` chooses from: kernels and plain torch."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ...simulator.givens import Rotation, Subspace
from ...simulator.in_torch.density import run_noisy_program
from ...simulator.in_torch.givens import rounds_of, run_rotations
from ...simulator.in_torch.statevector import run_program
from ...simulator.noisy.density import NoisyProgram, NoisySimulation
from ...simulator.readouts import Executable
from ...simulator.statevector import Simulation


@dataclass(slots=True)
class CircuitEvaluator:
    """The ``Evaluator`` of any circuit."""

    executable: Executable

    def on_kernels(self, inputs: np.ndarray, weights: np.ndarray, gradients: bool) -> Simulation:
        """Run rows on the CPU kernels."""
        threads = torch.get_num_threads()
        return Simulation(
            self.executable, inputs, weights, threads=threads, differentiable=gradients
        )

    def in_torch(self, inputs: Tensor, weight: Tensor) -> Tensor:
        """Run the last axis of ``inputs`` in plain torch."""
        return run_program(self.executable, inputs, weight)

    def saved_values(self) -> int:
        """Return about how many reals autograd keeps for each row of ``in_torch``."""
        program = self.executable.packed
        return 4 * (len(program.rotations) + len(program.terms)) << program.num_qubits


@dataclass(slots=True)
class GivensEvaluator:
    """The ``Evaluator`` of an RBS circuit at one Hamming weight."""

    subspace: Subspace

    def on_kernels(self, inputs: np.ndarray, weights: np.ndarray, gradients: bool) -> Rotation:
        """Run rows on the CPU kernels."""
        threads = torch.get_num_threads()
        return Rotation(self.subspace, inputs, weights, threads=threads, differentiable=gradients)

    def in_torch(self, inputs: Tensor, weight: Tensor) -> Tensor:
        """Run the last axis of ``inputs`` in plain torch."""
        return run_rotations(self.subspace, inputs, weight)

    def saved_values(self) -> int:
        """Return about how many reals autograd keeps for each row of ``in_torch``."""
        return 2 * rounds_of(self.subspace).partners.size


@dataclass(slots=True)
class NoisyEvaluator:
    """The ``Evaluator`` of a noisy circuit; ``input_gradients`` says if those may be needed."""

    program: NoisyProgram
    input_gradients: bool

    def on_kernels(
        self, inputs: np.ndarray, weights: np.ndarray, gradients: bool
    ) -> NoisySimulation:
        """Run rows on the CPU kernels."""
        return NoisySimulation(
            self.program,
            inputs,
            weights,
            threads=torch.get_num_threads(),
            input_gradients=self.input_gradients,
        )

    def in_torch(self, inputs: Tensor, weight: Tensor) -> Tensor:
        """Run the last axis of ``inputs`` in plain torch."""
        return run_noisy_program(self.program, inputs, weight)

    def saved_values(self) -> int:
        """Return about how many reals autograd keeps for each row of ``in_torch``."""
        return self.program.whole.work // 16
