"""From Qiskit's circuits, parameter expressions and observables to programs."""
