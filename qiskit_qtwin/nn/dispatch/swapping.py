"""Finding the circuit layers of whatever ``run_on`` is given, and swapping their engines."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial

from qiskit_machine_learning.connectors import TorchConnector
from torch import nn

from ..engines.base import CircuitEstimator
from ..layers.circuit_layer import CircuitLayer, circuit_layers
from .block import Block
from .call_watch import CallWatch
from .rehearsal import RehearseForward

Holder = nn.Module | CircuitEstimator
"""Something with circuit layers, whose calls an engine can check whole."""

_ESTIMATOR_METHODS = ("fit", "predict", "transform")


def _is_estimator(value: object) -> bool:
    methods = (hasattr(type(value), name) for name in _ESTIMATOR_METHODS)
    return hasattr(value, "circuit_layers") or (hasattr(value, "__dict__") and any(methods))


def layers_of(holder: Holder) -> list[CircuitLayer]:
    """Return the circuit layers of a module or an estimator."""
    return circuit_layers(holder) if isinstance(holder, nn.Module) else holder.circuit_layers()


def _is_fitted(holder: Holder) -> bool:
    return getattr(holder, "__sklearn_is_fitted__", lambda: bool(layers_of(holder)))()


def _search(
    value: object, fitted_in_place: bool, seen: dict[int, object], prototypes: bool = True
) -> Iterator[Holder]:
    """Without ``prototypes``, a wrapper's own models are left out if it has fitted clones."""
    if id(value) in seen or isinstance(value, type):
        return
    seen[id(value)] = value  # Kept, so that a temporary list's id is not given to another.
    if isinstance(value, nn.Module):
        if any(isinstance(module, TorchConnector) for module in value.modules()):
            yield value
    elif isinstance(value, CircuitEstimator):
        # A Pipeline fits its own steps. Other wrappers keep an unfitted one only to clone it.
        if layers_of(value) or (fitted_in_place and not _is_fitted(value)):
            yield value
    elif isinstance(value, list | tuple | dict):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _search(part, fitted_in_place, seen, prototypes)
    elif _is_estimator(value):
        is_pipeline = hasattr(value, "named_steps")
        parts = vars(value)
        fitted = {name: part for name, part in parts.items() if name.endswith("_")}
        if not prototypes and list(_search(fitted, False, {})):
            parts = fitted
        yield from _search(parts, fitted_in_place and is_pipeline, seen, prototypes)
        if hasattr(value, "circuit_layers"):
            yield from _search(value.circuit_layers(), False, seen)


def circuit_holders(model: object) -> list[Holder]:
    """Return the modules and estimators with circuits that ``model`` is or wraps.

    Raises:
        TypeError: If the model is neither a module nor an estimator.
        ValueError: If it has a stock ``TorchConnector``, whose circuit cannot be sent.
    """
    if not (isinstance(model, nn.Module) or _is_estimator(model)):
        raise TypeError(f"Expected a torch module or an estimator, got {type(model).__name__}.")
    holders = list(_search(model, True, {}))
    for module in (m for one in holders if isinstance(one, nn.Module) for m in one.modules()):
        if isinstance(module, TorchConnector) and not isinstance(module, CircuitLayer):
            raise ValueError(
                "run_on needs a model whose circuits are qiskit_qtwin layers; upgrade a stock "
                "TorchConnector with QuantumLayer.from_qnn."
            )
    return holders


def swap_engines(model: object, holders: list[Holder], block: Block, cleanup: ExitStack) -> None:
    """Give a model's layers the block's engines until ``cleanup`` ends.

    Raises:
        ValueError: If no circuit would be sent, or the budget could not be kept.
    """
    layers = [layer for holder in holders for layer in layers_of(holder)]
    if all(layers_of(holder) for holder in holders):
        block.check_sends_some(model, layers)
    if block.dispatcher.rehearses:
        block.watch = _watch(model, block)
    cleanup.callback(block.close)
    cleanup.push(partial(_warn_if_idle, block))
    for layer in filter(block.sends, layers):
        block.swap_in(layer)
    for holder in _outermost(holders):
        if isinstance(holder, CircuitEstimator):
            block.swap_in(holder)
        elif block.dispatcher.rehearses and [holder] != layers:
            # A lone layer's call is one batch, which is checked anyway.
            hook = RehearseForward(block.check_call)
            cleanup.enter_context(holder.register_forward_pre_hook(hook, with_kwargs=True))


def _watch(model: object, block: Block) -> CallWatch | None:
    """Return what notices the model's calls that no rehearsal covers, if there can be any."""
    called = _outermost(list(_search(model, True, {}, prototypes=False)))

    def layers() -> list[CircuitLayer]:
        return [layer for holder in called for layer in layers_of(holder)]

    if len(called) == 1:
        has_parts = isinstance(called[0], nn.Module) and len(layers()) > 1
        return CallWatch(called[0], layers, unless=lambda: block.in_call) if has_parts else None
    if not all(map(layers_of, called)):
        raise ValueError(
            f"This {type(model).__name__} has {len(called)} models with circuits, so the cost of "
            "fitting them cannot be checked before the first job. Fit each in a block of its own, "
            "or pass budget=math.inf."
        )
    return CallWatch(model, layers)


def _warn_if_idle(block: Block, error_type: type[BaseException] | None, *_: object) -> None:
    if error_type is None and block.fraction and not block.dispatcher.was_asked:
        cause = (
            f"fraction={block.fraction:g} of these rows may be less than one row"
            if block.fraction < 1
            else "a copy or clone of the model is not sent, and neither is a layer's matrix() "
            'without measure="matrix"'
        )
        # The level is that of the user's ``with``, past ExitStack, run_on and contextmanager.
        warnings.warn(f"This run_on block sent no circuit: {cause}.", stacklevel=5)


def _outermost(holders: list[Holder]) -> list[Holder]:
    return [one for one in holders if not any(_is_inside(one, other) for other in holders)]


def _is_inside(part: Holder, whole: Holder) -> bool:
    modules = whole.modules() if isinstance(whole, nn.Module) else ()
    return part is not whole and any(part is module for module in modules)


def check_none_escaped(model: object, block: Block) -> None:
    """Raise ``ValueError`` if a model got new layers in the block, such as fitted clones."""
    if isinstance(model, CircuitEstimator):
        return
    layers = (layer for holder in circuit_holders(model) for layer in layers_of(holder))
    if any(block.sends(layer) and not block.has(layer) for layer in layers):
        raise ValueError(
            f"This {type(model).__name__} made new circuit layers inside run_on, and they ran on "
            "the exact kernels. Build or fit it before the block, or give run_on the estimator "
            "itself."
        )
