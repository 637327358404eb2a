"""What a backend, session or sampler that the user gave amounts to."""

import copy
from typing import Any

import numpy as np
from qiskit.primitives import BaseSamplerV2, StatevectorSampler
from qiskit.providers import BackendV2
from qiskit.providers.fake_provider import GenericBackendV2

from ..primitives.local import LocalSampler
from ..primitives.post_selection import UnaryPostSelectionSampler
from ..primitives.simulator import SimulatorSampler


def backend_named(name: str) -> BackendV2:
    """``aer``; a fake backend, as ``fake_fez`` or ``FakeFez``; or a device of the saved account.

    Raises:
        ValueError: If there is no such backend.
    """
    if name.lower() in ("aer", "aer_simulator"):
        from qiskit_aer import AerSimulator

        return AerSimulator()
    from qiskit.exceptions import QiskitError
    from qiskit_ibm_runtime import QiskitRuntimeService, fake_provider

    if name.lower().startswith("fake"):
        kinds = {key.lower().removesuffix("v2"): kind for key, kind in vars(fake_provider).items()}
        kind = kinds.get(name.lower().replace("_", "").removesuffix("v2"))
        if not (isinstance(kind, type) and issubclass(kind, BackendV2)):
            raise ValueError(f"There is no fake backend {name!r}; try fake_fez or fake_brisbane.")
        return kind()
    try:
        return QiskitRuntimeService().backend(name)
    except QiskitError as error:
        raise ValueError(
            f"Cannot use the device {name!r} of a saved IBM account: {error}"
        ) from error


class Mode:
    """A sampler, and what is known of where it runs.

    Args:
        given: A backend or its name, a ``Session``, a ``Batch`` or a V2 sampler.
        options: Those of Runtime's ``Sampler``, as a dictionary or ``SamplerOptions``.
        seed: Seeds a simulation.

    Attributes:
        backend: What to transpile for, or None if any gates will do.
        paid: False if the circuits are known to be simulated on this machine.
        takes_copies: Whether a circuit of packed copies can run; a whole one fits no simulator.

    Raises:
        TypeError: If ``given`` is none of these.
        ValueError: If there are options for a ready sampler.
    """

    def __init__(self, given: Any, options: Any = None, seed: int | None = None) -> None:
        from qiskit_aer import AerSimulator
        from qiskit_aer.primitives import SamplerV2 as AerSampler
        from qiskit_ibm_runtime import Sampler, Session
        from qiskit_ibm_runtime.fake_provider.fake_backend import FakeBackendV2

        given = backend_named(given) if isinstance(given, str) else given
        while isinstance(given, UnaryPostSelectionSampler):  # We select, and need what it rejects.
            given = given.sampler
        simulated = AerSimulator | FakeBackendV2 | GenericBackendV2
        self._seeds = None
        if isinstance(given, BaseSamplerV2):
            if options is not None:
                raise ValueError("A ready sampler has its own options; set them on it.")
            self.sampler = given
        elif isinstance(given, simulated) and options is None:
            self.sampler = SimulatorSampler(given, seed=seed)
        elif isinstance(given, BackendV2 | Session):
            self.sampler = Sampler(given, copy.deepcopy(options))
            if seed is not None and isinstance(self.sampler.backend(), simulated):
                self._seeds = np.random.default_rng(seed)
        else:
            raise TypeError(
                f"Expected a backend, Session, Batch or V2 sampler, got {type(given).__name__}."
            )
        backend = getattr(self.sampler, "backend", None) or getattr(self.sampler, "_backend", None)
        self.backend: Any = backend() if callable(backend) else backend
        exact = isinstance(self.sampler, StatevectorSampler | AerSampler | LocalSampler)
        self.paid = not exact and not isinstance(self.backend, simulated)
        self.takes_copies = self.paid or isinstance(self.sampler, SimulatorSampler)

    def submit(self, pub: Any, shots: int) -> Any:
        """Start a job of one PUB."""
        session = getattr(self.sampler, "mode", None)
        if not getattr(session, "_active", True):  # Runtime's local mode would run it all the same.
            raise ValueError("The session is closed.")
        if self._seeds is not None:
            self.sampler.options.simulator.seed_simulator = int(self._seeds.integers(2**31))
        return self.sampler.run([pub], shots=shots)

    def find_job(self, job_id: str) -> Any:
        """A job that an earlier process submitted, or None if no service keeps it."""
        service = getattr(self.backend, "service", None)
        return None if service is None else service.job(job_id)

    @property
    def identity(self) -> str:
        """What, besides the PUB, decides a job's result."""
        options = getattr(self.sampler, "options", None)
        chosen = [
            getattr(options, name, None)
            for name in ("twirling", "dynamical_decoupling", "execution")
        ]
        return f"{getattr(self.backend, 'name', type(self.sampler).__name__)} {chosen}"
