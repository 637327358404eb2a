"""A whole convolution as PUBs for a device."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from qiskit.primitives.containers.sampler_pub import SamplerPub

from ..service import MAX_EXECUTIONS
from .signed import SignedMeasurement
from .unary import UnaryTemplate


def transpile_ortho_conv3d(
    layer: Any, volume: Any, backend: Any, *, shots: int = 5000, copies: int | None = None
) -> tuple[list[SamplerPub], Callable[[Iterable[Any]], Any]]:
    """ISA PUBs that compute ``layer(volume)``, signs included, and the decoder of their results.

    Patches of zeros are skipped, and patches that are multiples of each other are run once.

    Args:
        layer: An ``OrthoConv3D``, or any other orthogonal convolution.
        volume: Its input, shape (…, channels, depth, height, width).
        backend: A backend or target.
        shots: For each patch, over all its measurement bases. The PUBs carry their shots.
        copies: The most copies of the circuit to pack side by side, with idle qubits between
            them; by default, as many as fit on the device's good qubits.

    Returns:
        The PUBs, each small enough for one job; and a function from their results, in order, to
        the output tensor. It uses nothing but those results.

    Raises:
        ValueError: If the volume does not fit the layer, or the layer does not fit the device.
    """
    patches = layer.patches(volume).detach().cpu()
    rows = patches.double().numpy().reshape(-1, patches.shape[-1])
    if not np.isfinite(rows).all():
        raise ValueError("The volume holds NaN or infinity.")
    angles = layer.weight.detach().cpu().double().numpy().copy()
    template = UnaryTemplate(layer.layout, backend, copies or max(len(rows), 1))
    measurement = SignedMeasurement(template, layer.layout, [angles], rows, shots)
    step = max(MAX_EXECUTIONS // measurement.shots, 1)
    pubs = [
        SamplerPub.coerce(
            (template.circuit, measurement.bindings[start : start + step], measurement.shots)
        )
        for start in range(0, measurement.num_runs, step)
    ]

    def decode(results: Iterable[Any]) -> Any:
        arrays = (result.data.meas for result in results)
        runs = (
            bits[index].to_bool_array("little") for bits in arrays for index in range(bits.size)
        )
        outputs = measurement.decode(runs)[0].reshape(
            *patches.shape[:-1], layer.layout.out_features
        )
        return layer.assemble(patches.new_tensor(outputs)).detach()

    return pubs, decode
