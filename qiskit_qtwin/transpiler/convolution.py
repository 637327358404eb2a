"""A whole convolution as PUBs for a device."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import ArrayLike
from qiskit.primitives import SamplerPubResult
from qiskit.primitives.containers.sampler_pub import SamplerPub
from qiskit.providers import BackendV2
from qiskit.transpiler import Target

from ..linalg import Layout
from .job_limits import split_jobs
from .signed import SignedMeasurement
from .unary import UnaryTemplate

if TYPE_CHECKING:
    from torch import Tensor


class _Convolution(Protocol):
    """What is used of an orthogonal convolution, whose package lies above this one."""

    @property
    def layout(self) -> Layout: ...

    @property
    def weight(self) -> "Tensor": ...

    def patches(self, volume: "ArrayLike | Tensor") -> "Tensor": ...

    def assemble(self, rows: "Tensor") -> "Tensor": ...


def transpile_ortho_conv3d(
    layer: _Convolution,
    volume: "ArrayLike | Tensor",
    backend: BackendV2 | Target,
    *,
    shots: int = 5000,
    copies: int | None = None,
) -> tuple[list[SamplerPub], Callable[[Iterable[SamplerPubResult]], "Tensor"]]:
    """Return the circuits that compute ``layer(volume)`` on a device, and their decoder.

    Each patch goes through the layer's whole circuit, and its outputs keep their signs. Patches
    of zeros are skipped, and patches that are multiples of each other are run once. For layers
    too wide to run whole, use ``run_on``, which cuts them.

    Args:
        layer: An ``OrthoConv3D``, or any other orthogonal convolution.
        volume: Its input, shape (…, channels, depth, height, width).
        backend: A backend or target.
        shots: For each patch, over all its measurement bases.
        copies: The most copies of the circuit to pack side by side, with idle qubits between
            them; by default, as many as fit on the device's good qubits.

    Returns:
        The sampler's inputs (PUBs, primitive unified blocs), transpiled, with their shots, and
        each small enough for one job. And a function from their results, in order, to the output
        tensor. It uses nothing but those results.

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
    split = split_jobs(template.circuit, measurement.shots)
    bindings = measurement.bindings.repeat(split.repeats, axis=0)
    pubs = [
        SamplerPub.coerce((template.circuit, bindings[i : i + split.runs_per_job], split.shots))
        for i in range(0, len(bindings), split.runs_per_job)
    ]

    def decode(results: Iterable[SamplerPubResult]) -> "Tensor":
        arrays = (result.data.meas for result in results)
        parts = (bits[i].to_bool_array("little") for bits in arrays for i in range(bits.size))
        runs = (np.concatenate([first, *islice(parts, split.repeats - 1)]) for first in parts)
        outputs = measurement.decode(runs)[0]
        shape = *patches.shape[:-1], layer.layout.out_features
        return layer.assemble(patches.new_tensor(outputs.reshape(shape))).detach()

    return pubs, decode
