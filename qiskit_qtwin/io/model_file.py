"""Model files: safetensors arrays, with a JSON header under the metadata key ``qtwin``."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from .outputs import atomic_path

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

FORMAT_VERSION = 2

Header = dict[str, Any]
"""As JSON gives it; each field has a type of its own."""


def _checksum(header: str, arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(header.encode())
    for name in sorted(arrays):
        digest.update(f"{name}{arrays[name].shape}".encode())
        digest.update(arrays[name].tobytes())
    return digest.hexdigest()


def saved_options(estimator: "BaseEstimator") -> Header:
    """Return an estimator's options for a header. A seed is kept, but no random generator."""
    options = estimator.get_params()
    options.pop("device", None)  # It belongs to the machine, not to the model.
    return (
        options
        if isinstance(options["random_state"], Integral)
        else options | {"random_state": None}
    )


def model_checksum(header: Header, arrays: dict[str, np.ndarray]) -> str:
    """Return a SHA-256 that names exactly this model."""
    return _checksum(repr(header), arrays)


def save_model(
    path: str | PathLike[str], kind: str, header: Header, arrays: dict[str, np.ndarray]
) -> None:
    """Write a model of the given ``kind``, atomically."""
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    text = json.dumps(
        {"format": FORMAT_VERSION, "kind": kind, **header}, default=lambda value: value.tolist()
    )
    metadata = {"qtwin": text, "sha256": _checksum(text, arrays)}
    with atomic_path(path) as draft:
        draft.write_bytes(safetensors.numpy.save(arrays, metadata))


def _read(path: Path) -> tuple[Header, dict[str, np.ndarray]]:
    if not path.is_file():
        raise FileNotFoundError(f"There is no model file {path}.")
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            if "qtwin" not in metadata:
                raise ValueError(f"{path} is a safetensors file, but not a qtwin model.")
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except SafetensorError as error:
        raise ValueError(f"{path} is truncated or is not a qtwin model ({error}).") from error
    if _checksum(metadata["qtwin"], arrays) != metadata.get("sha256"):
        raise ValueError(f"{path} is damaged: its contents do not match its checksum.")
    return json.loads(metadata["qtwin"]), arrays


@contextmanager
def open_model(
    path: str | PathLike[str], kind: str
) -> Iterator[tuple[Header, dict[str, np.ndarray]]]:
    """Yield a model's header and arrays. A part that the block misses is the file's fault.

    Raises:
        ValueError: If the file is truncated, damaged, foreign, of another kind or too new.
    """
    header, arrays = _read(Path(path))
    try:
        if header["format"] > FORMAT_VERSION:
            raise ValueError(
                f"{path} has format version {header['format']}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade qiskit-qtwin."
            )
        if header["kind"] != kind:
            raise ValueError(f"{path} holds a {header['kind']} model, not a {kind} model.")
        yield header, arrays
    except (KeyError, TypeError, RuntimeError) as error:
        detail = " ".join(str(error).split())
        raise ValueError(f"{path} is not a complete {kind} model ({detail}).") from error
