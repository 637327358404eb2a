"""Between Qiskit's ``BitArray`` and plain arrays."""

import numpy as np
from qiskit.circuit import QuantumCircuit
from qiskit.primitives import BitArray, DataBin, SamplerPubResult


def bits_of(result: SamplerPubResult, registers: list[str] | None = None) -> np.ndarray:
    """Return a PUB's result as booleans of shape (…, shots, bits), register after register.

    Raises:
        ValueError: If a register is unknown, or nothing was measured.
    """
    names = list(result.data) if registers is None else registers
    if not names or any(name not in result.data for name in names):
        raise ValueError(f"Expected measured registers {names}, got {list(result.data)}.")
    return np.concatenate([result.data[name].to_bool_array("little") for name in names], axis=-1)


def data_bin(circuit: QuantumCircuit, packed: np.ndarray) -> DataBin:
    """Return a PUB's data from all its classical bits, packed little-endian on the last axis."""
    registers = {}
    for register in circuit.cregs:
        places = [circuit.find_bit(bit).index for bit in register]
        chosen = packed
        if places != list(range(circuit.num_clbits)):
            bits = np.unpackbits(packed, axis=-1, bitorder="little")[..., places]
            chosen = np.packbits(bits, axis=-1, bitorder="little")
        registers[register.name] = BitArray(np.ascontiguousarray(chosen[..., ::-1]), len(register))
    return DataBin(**registers, shape=packed.shape[:-2])
