"""What a backend, session or sampler that the user gave amounts to."""

import copy
import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, TypeAlias, TypeVar

import numpy as np
from qiskit import QuantumCircuit
from qiskit.primitives import (
    BaseEstimatorV2,
    BasePrimitiveJob,
    BaseSamplerV2,
    PrimitiveResult,
    StatevectorEstimator,
    StatevectorSampler,
)
from qiskit.providers import BackendV2
from qiskit.providers.fake_provider import GenericBackendV2

from ...primitives import CompiledEstimator, CompiledSampler
from ...primitives.local import LocalSampler
from ...primitives.post_selection import UnaryPostSelectionSampler
from ...primitives.simulator_sampler import SimulatorSampler
from ...transpiler.job_limits import Executions, JobSplit, split_jobs
from ..tasks import Request
from .journal import circuit_digest

# The repetition delay of IBM's devices, for a backend that states none.
_USUAL_DELAY = 250e-6
# With both of its counts left to Runtime, twirling aims at this many circuits of at least this
# many shots; see the documentation of its ``TwirlingOptions``.
_TWIRLED_CIRCUITS = 32
_FEWEST_TWIRLED_SHOTS = 64
# Results are unpacked this many bytes at a time, since booleans take eight times the room.
_BYTES_AT_ONCE = 1 << 18

if TYPE_CHECKING:
    from qiskit_ibm_runtime import SamplerOptions, Session

ModeLike: TypeAlias = "BackendV2 | str | Session | BaseSamplerV2 | BaseEstimatorV2"
"""Where to run. Runtime's ``Batch`` is a ``Session``."""
Options: TypeAlias = "SamplerOptions | Mapping[str, object] | None"
"""The options of Runtime's ``Sampler``."""

_Request = TypeVar("_Request", bound=Request)


def backend_named(name: str) -> BackendV2:
    """Return the backend of a name.

    Args:
        name: ``aer``; a fake backend, as ``fake_fez`` or ``FakeFez``; or a device of the saved
            IBM account.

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
            raise ValueError(f"There is no fake backend {name!r}; try fake_fez or fake_miami.")
        return kind()
    try:
        return QiskitRuntimeService().backend(name)
    except QiskitError as error:
        raise ValueError(
            f"Cannot use the device {name!r} of a saved IBM account: {error}"
        ) from error


def _twirling_split(
    shots: int, circuits: int | str | None, shots_each: int | str | None
) -> tuple[int, int]:
    """Return the twirled circuits and the shots of each, filling in counts that are not set."""
    if not isinstance(shots_each, int):
        if isinstance(circuits, int):
            shots_each = math.ceil(shots / circuits)
        else:
            shots_each = max(_FEWEST_TWIRLED_SHOTS, math.ceil(shots / _TWIRLED_CIRCUITS))
    if not isinstance(circuits, int):
        circuits = math.ceil(shots / shots_each)
    return circuits, shots_each


def _is_local(primitive: object) -> bool:
    from qiskit_aer import primitives as aer

    stock = StatevectorSampler | StatevectorEstimator | aer.SamplerV2 | aer.EstimatorV2
    return isinstance(primitive, stock | LocalSampler | CompiledSampler | CompiledEstimator)


class Mode(Generic[_Request]):
    """A sampler, and what is known of where it runs.

    Args:
        given: A backend or its name, a ``Session``, a ``Batch`` or a V2 primitive.
        options: Those of Runtime's ``Sampler``, as a dictionary or ``SamplerOptions``.
        seed: Seeds a simulation.

    Attributes:
        backend: What to transpile for, or None if any gates will do.
        paid: False if the circuits are known to be simulated on this machine.
        takes_copies: Whether a circuit of packed copies can run; a whole one fits no simulator.
        bills_wall_time: Whether this is a dedicated session on a device.

    Raises:
        TypeError: If ``given`` is none of these.
        ValueError: If there are options for a ready primitive.
    """

    def __init__(self, given: ModeLike, options: Options = None, seed: int | None = None) -> None:
        from qiskit_aer import AerSimulator
        from qiskit_ibm_runtime import Batch, Sampler, Session
        from qiskit_ibm_runtime.fake_provider.fake_backend import FakeBackendV2

        given = backend_named(given) if isinstance(given, str) else given
        while isinstance(given, UnaryPostSelectionSampler):  # We select, and need what it rejects.
            given = given.sampler
        simulated = AerSimulator | FakeBackendV2 | GenericBackendV2
        self._seeds = None
        if isinstance(given, BaseSamplerV2 | BaseEstimatorV2):
            if options is not None:
                raise ValueError("A ready primitive has its own options; set them on it.")
            self.primitive = given
        elif isinstance(given, simulated) and options is None:
            self.primitive = SimulatorSampler(given, seed=seed)
        elif isinstance(given, BackendV2 | Session):
            self.primitive = Sampler(given, copy.deepcopy(options))
            if seed is not None and isinstance(self.primitive.backend(), simulated):
                self._seeds = np.random.default_rng(seed)
        else:
            raise TypeError(
                f"Expected a backend, Session, Batch or V2 primitive, got {type(given).__name__}."
            )
        # Qiskit's, Aer's and Runtime's primitives each keep their backend in another way, and
        # Aer's have no public one.
        backend = getattr(self.primitive, "backend", getattr(self.primitive, "_backend", None))
        self.backend: BackendV2 | None = backend() if callable(backend) else backend
        self.paid = not _is_local(self.primitive) and not isinstance(self.backend, simulated)
        self.takes_copies = self.paid or isinstance(self.primitive, SimulatorSampler)
        session = getattr(self.primitive, "mode", None)
        dedicated = isinstance(session, Session) and not isinstance(session, Batch)
        self.bills_wall_time = self.paid and dedicated

    def _options(self) -> object:
        return getattr(self.primitive, "options", None)

    def _option(self, path: str) -> Any:
        """Return one of Runtime's options by its dotted name, or None if it is not set."""
        value = self._options()
        for name in path.split("."):
            value = getattr(value, name, None)
        return value or None  # Runtime's older primitives have a false ``Unset``.

    @property
    def identity(self) -> str:
        """What, besides the PUB, decides a job's result."""
        chosen = [self._option(name) for name in ("twirling", "dynamical_decoupling", "execution")]
        return f"{getattr(self.backend, 'name', type(self.primitive).__name__)} {chosen}"

    @property
    def rep_delay(self) -> float:
        """The seconds that the device rests between shots."""
        configuration = getattr(self.backend, "configuration", lambda: None)()
        default = getattr(configuration, "default_rep_delay", None)
        return self._option("execution.rep_delay") or default or _USUAL_DELAY

    def executions(self, request: _Request, shots: int) -> Executions:
        """Return what is run for one binding of a request, when ``shots`` are asked for."""
        if not (self._option("twirling.enable_gates") or self._option("twirling.enable_measure")):
            return Executions(1, shots)
        circuits, shots_each = _twirling_split(
            shots,
            circuits=self._option("twirling.num_randomizations"),
            shots_each=self._option("twirling.shots_per_randomization"),
        )
        return Executions(circuits, circuits * shots_each)

    def calibration_shots(self, request: _Request, shots: int) -> int:
        """Return the shots that the primitive adds to each job for itself."""
        return 0

    def content(self, request: _Request) -> object:
        """Return what identifies a request in the journal, besides its bindings and shots."""
        return circuit_digest(request.circuit)

    def split(self, request: _Request) -> JobSplit:
        """Return how a request is divided into jobs."""
        return split_jobs(
            request.circuit, request.shots, lambda shots: self.executions(request, shots)
        )

    def check_simulable(self, request: _Request) -> None:
        """Raise ``ValueError`` if a request is a noisy simulation that could not finish."""
        if self._simulator and request.num_runs:
            self._simulator.check(request.circuit, request.num_runs, request.shots)

    @cached_property
    def _simulator(self) -> SimulatorSampler | None:
        """A sampler that is as slow as the primitive, if that is a simulation."""
        from qiskit_aer import AerSimulator
        from qiskit_aer.noise import NoiseModel, depolarizing_error

        if isinstance(self.primitive, SimulatorSampler):
            return self.primitive
        if self.paid or self.backend is None:
            return None
        if isinstance(self.backend, AerSimulator):
            return SimulatorSampler(self.backend)
        # A fake backend runs on Aer, whose time is much the same under any gate noise.
        noise = NoiseModel()
        noise.add_all_qubit_quantum_error(depolarizing_error(0.01, 1), "sx")
        return SimulatorSampler(AerSimulator(noise_model=noise))

    def submit(
        self, request: _Request, bindings: np.ndarray, shots: int, most_seconds: int | None
    ) -> BasePrimitiveJob:
        """Start a job of one PUB, which a device stops after ``most_seconds`` of QPU time."""
        if self._seeds is not None:
            self.primitive.options.simulator.seed_simulator = int(self._seeds.integers(2**31))
        has_limit = hasattr(getattr(self.primitive, "options", None), "max_execution_time")
        if not (self.paid and most_seconds and has_limit):
            return self._run(request, bindings, shots)
        options = self.primitive.options
        own = options.max_execution_time
        users_limit = own or self._option("environment.max_execution_time") or most_seconds
        options.max_execution_time = min(users_limit, most_seconds)
        try:
            return self._run(request, bindings, shots)
        finally:
            options.max_execution_time = own

    def _run(self, request: _Request, bindings: np.ndarray, shots: int) -> BasePrimitiveJob:
        return self.primitive.run([(request.circuit, bindings)], shots=shots)

    def find_job(self, job_id: str) -> BasePrimitiveJob | None:
        """Return a job that an earlier process submitted, or None if no service has it."""
        from qiskit_ibm_runtime.exceptions import RuntimeJobNotFound

        service = getattr(self.backend, "service", None)
        try:
            return None if service is None else service.job(job_id)
        except RuntimeJobNotFound:
            return None

    def read(self, result: PrimitiveResult) -> np.ndarray:
        """Return a job's result as one array, with the bindings on its first axis."""
        return result[0].join_data().array

    def runs(self, circuit: QuantumCircuit, array: np.ndarray) -> Iterator[np.ndarray]:
        """Yield each binding's part of that array, as booleans of shape (shots, bits)."""
        step = max(_BYTES_AT_ONCE // array[0].size, 1)
        for start in range(0, len(array), step):
            packed = array[start : start + step, :, ::-1]  # A BitArray's bytes are big-endian.
            yield from np.unpackbits(packed, -1, circuit.num_clbits, "little").view(bool)
