"""What the commands print."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from ..twin.analysis.comparison import Score


def columns_line(kind: str, names: Sequence[object]) -> str:
    """How many columns there are, with the first few names if they have any."""
    shown = [name for name in names[:8] if isinstance(name, str)]
    listed = f" ({', '.join(shown)}{', …' * (len(names) > 8)})" if shown else ""
    return f"{len(names):,} {kind}{listed}"


def echo_scores(scores: Iterable["Score"]) -> Iterator["Score"]:
    """Print a row for each score as it arrives, and pass it on."""
    for index, score in enumerate(scores):
        if not index:
            typer.echo(
                f"{'model':<18}{'NRMSE':>9}{'RMSE':>10}{'R²':>9}{'/range':>10}{'/std':>9}"
                f"{'fit s':>7}{'ms/row':>8}"
            )
        if score.refusal:
            typer.echo(f"{score.name:<18} not run. {score.refusal}")
        else:
            m = score.metrics
            typer.echo(
                f"{score.name:<18}{m['nrmse']:>9.3g}{m['rmse']:>10.2e}{m['r2']:>9.4f}"
                f"{m['nrmse_range']:>10.2e}{m['nrmse_std']:>9.3g}"
                f"{score.fit_seconds:>7.1f}{1e3 * score.predict_seconds:>8.3f}"
            )
        yield score
