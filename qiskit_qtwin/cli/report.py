"""What the commands print."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from ..twin.analysis.comparison import Score

_NAMES_SHOWN = 8


def columns_line(kind: str, names: Sequence[object]) -> str:
    """Return how many columns there are, with the first few names if they have any."""
    shown = [name for name in names[:_NAMES_SHOWN] if isinstance(name, str)]
    listed = f" ({', '.join(shown)}{', …' * (len(names) > _NAMES_SHOWN)})" if shown else ""
    return f"{len(names):,} {kind}{listed}"


def echo_scores(scores: Iterable["Score"]) -> Iterator["Score"]:
    """Print a row for each score as it arrives, with one for each quantity, and pass it on."""
    for index, score in enumerate(scores):
        if not index:
            typer.echo(
                f"{'model':<18}{'NRMSE':>9}{'RMSE':>10}{'R²':>9}{'/range':>10}{'/std':>9}"
                f"{'fit s':>7}{'ms/row':>8}"
            )
        if score.refusal:
            typer.echo(f"{score.name:<18} not run. {score.refusal}")
        else:
            parts = score.by_quantity if len(score.by_quantity) > 1 else {}
            times = f"{score.fit_seconds:>7.1f}{1e3 * score.predict_seconds:>8.3f}"
            typer.echo(_metrics_row(score.name, score.metrics, has_one_unit=not parts) + times)
            for name, metrics in parts.items():
                typer.echo(_metrics_row(f"  {name}", metrics, has_one_unit=True))
        yield score


def _metrics_row(name: str, metrics: Mapping[str, float], *, has_one_unit: bool) -> str:
    rmse = f"{metrics['rmse']:.2e}" if has_one_unit else ""
    return (
        f"{name:<18}{metrics['nrmse']:>9.3g}{rmse:>10}{metrics['r2']:>9.4f}"
        f"{metrics['nrmse_range']:>10.2e}{metrics['nrmse_std']:>9.3g}"
    )
