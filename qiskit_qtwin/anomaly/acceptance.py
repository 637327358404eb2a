"""Acceptance rules, and the verdict that they give on an inspection."""

import tomllib
from dataclasses import asdict, dataclass, fields, replace
from os import PathLike
from pathlib import Path
from typing import Literal, NamedTuple, Self

import pandas as pd

from ..io.volumes import Geometry
from ..option_rules import number
from .inspection import Inspection

Outcome = Literal["accept", "review", "reject"]

_MOST_NAMED = 5
_SMALLEST_PART = 900  # In voxels, a ball 12 wide. Nobody scans a part that is smaller.
_STRAY_AIR = 0.01  # Of a scan: no more than a few pores that its faces cut.
_WORDING = {
    "max_length_mm": "no defect longer than {:g} mm",
    "max_porosity_percent": "porosity of at most {:g}%",
    "min_surface_distance_mm": "no defect within {:g} mm of the surface",
    "ignore_below_mm": "findings shorter than {:g} mm do not count",
    "fills_scan": "the part fills the scan",
}


@dataclass(frozen=True, eq=False)
class Verdict:
    """The decision on a part.

    Args:
        outcome: ``"accept"``, ``"reject"``, or ``"review"`` if a person must decide.
        reasons: A sentence for each cause of a rejection or review, the gravest first.
        findings: For each row of ``Inspection.defects``: ``"reject"``, ``"review"``, ``"accept"``,
            or ``"ignore"`` if it is too small or too unlikely to count.
    """

    outcome: Outcome
    reasons: list[str]
    findings: pd.Series


class _Objection(NamedTuple):
    outcome: Outcome
    cause: str
    findings: pd.Series

    def sentence(self) -> str:
        numbers = self.findings.index[self.findings]
        named = ", ".join(map(str, numbers[:_MOST_NAMED]))
        more = f" and {len(numbers) - _MOST_NAMED:,} more" if len(numbers) > _MOST_NAMED else ""
        return f"{self.cause}: finding{'s' * (len(numbers) > 1)} {named}{more}."


@dataclass(frozen=True)
class AcceptanceRules:
    """The limits that a part must keep. With none, any finding asks for a review.

    Args:
        max_length_mm: The longest that a defect may be, in any direction.
        max_porosity_percent: The largest share of the part's volume that pores and cracks may
            take. All flagged ones add to it, however small.
        min_surface_distance_mm: The nearest that a defect may come to the part's surface.
        ignore_below_mm: Findings shorter than this break no rule on length or distance.
        fills_scan: Whether the scan is known to lie wholly within the part. Otherwise one that
            shows no surface and no pore is for review, since it may hold only air.

    Raises:
        ValueError: If a limit is not a number from 0 up.

    Examples:
        >>> print(AcceptanceRules(max_length_mm=0.5, max_porosity_percent=0.2))
        no defect longer than 0.5 mm; porosity of at most 0.2%
    """

    max_length_mm: float | None = None
    max_porosity_percent: float | None = None
    min_surface_distance_mm: float | None = None
    ignore_below_mm: float | None = None
    fills_scan: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.fills_scan, bool):
            raise ValueError(f"Expected true or false for fills_scan, got {self.fills_scan!r}.")
        for name, limit in asdict(self).items():
            if limit is None or name == "fills_scan":
                continue
            if isinstance(limit, bool) or not number(at_least=0).allows(limit):
                raise ValueError(f"Expected a number from 0 up for {name}, got {limit!r}.")

    @classmethod
    def read(cls, path: str | PathLike[str]) -> Self:
        """Read rules from a TOML file with a line such as ``max_length_mm = 0.5`` for each.

        Args:
            path: The file. Its keys are the arguments of this class.

        Returns:
            The rules.

        Raises:
            ValueError: If the file is not TOML, holds no rule, or names an unknown one.
        """
        known = [field.name for field in fields(cls)]
        try:
            limits = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
        except ValueError as error:
            raise ValueError(
                f"{path} cannot be read as rules ({error}). Write a line such as "
                "'max_length_mm = 0.5' for each, with a decimal point and no unit."
            ) from error
        if not limits or limits.keys() - known:
            unknown = ", ".join(name for name in limits if name not in known) or "none"
            raise ValueError(f"Expected some of {', '.join(known)} in {path}, got {unknown}.")
        return cls(**limits)

    def overridden_by(self, other: "AcceptanceRules") -> Self:
        """Return these rules with others laid over them.

        Args:
            other: Each rule that is set here takes the place of our own.

        Returns:
            The combined rules.
        """
        return replace(self, **{name: getattr(other, name) for name in other.given()})

    def given(self) -> dict[str, float]:
        """Return the rules that are set, by name."""
        rules = asdict(self).items()
        return {name: rule for name, rule in rules if rule is not None and rule is not False}

    def __str__(self) -> str:
        rules = [_WORDING[name].format(limit) for name, limit in self.given().items()]
        return "; ".join(rules) or "none given"

    def check_applicable(self, geometry: Geometry) -> None:
        """Refuse rules in millimetres for a scan whose voxel size is unknown.

        Args:
            geometry: The scan's.

        Raises:
            ValueError: If a rule is in millimetres, and there is no voxel size.
        """
        if geometry.spacing is None and any(name.endswith("_mm") for name in self.given()):
            raise ValueError(
                "The rules are in millimetres, but the scan states no voxel size; give one."
            )

    def judge(self, found: Inspection) -> Verdict:
        """Decide on a part.

        It is rejected if its porosity is too high or a sure finding breaks a rule. It is accepted
        only if all of it was inspected and no finding leaves a doubt.

        Args:
            found: The part's inspection.

        Returns:
            The outcome, its reasons, and a status for each finding.

        Raises:
            ValueError: If the rules are in millimetres, and the scan has no voxel size.
        """
        self.check_applicable(found.geometry)
        table = found.defects
        counted = table.flagged | table.review
        if self.ignore_below_mm is not None:
            counted &= (table.length_mm >= self.ignore_below_mm) | table.cut
        statuses = pd.Series("ignore", table.index, name="verdict").mask(counted, "accept")
        reasons: dict[Outcome, list[str]] = {"reject": [], "review": []}

        percent = 100 * found.porosity
        if self.max_porosity_percent is not None and percent > self.max_porosity_percent:
            reasons["reject"].append(
                f"The porosity, {percent:.3g}%, is over {self.max_porosity_percent:g}%."
            )
        if found.uninspected_share:
            share = f"{100 * found.uninspected_share:.3g}%"
            reasons["review"].append(f"{share} of the part could not be inspected.")
        reasons["review"] += found.doubts
        if self._may_be_air(found):
            reasons["review"].append(
                "The scan shows no surface and no sure pore, so it may hold only air, or a part "
                "of under 32 voxels. Crop it to such a part, or say that the part fills the scan."
            )
        if self.fills_scan and found.air_share > _STRAY_AIR:
            reasons["review"].append(
                f"The part should fill the scan, but {100 * found.air_share:.3g}% of the scan was "
                "taken for air. If that is a light material, inspect it with a region."
            )
        for objection in sorted(self._objections(found), key=lambda o: o.outcome != "reject"):
            # A rejected finding needs no review, and one cause for a review is enough.
            allowed = ["accept", "reject"] if objection.outcome == "reject" else ["accept"]
            objection = objection._replace(findings=objection.findings & statuses.isin(allowed))
            if objection.findings.any():
                statuses[objection.findings] = objection.outcome
                reasons[objection.outcome].append(objection.sentence())

        outcome: Outcome = next((outcome for outcome in reasons if reasons[outcome]), "accept")
        return Verdict(outcome, reasons["reject"] + reasons["review"], statuses)

    def _may_be_air(self, found: Inspection) -> bool:
        """Tell whether nothing shows that the scan's one phase is a material."""
        table = found.defects
        sure_voids = table.flagged & ~table.review & (table.kind != "inclusion")
        return not (self.fills_scan or found.air_share or sure_voids.any())

    def _objections(self, found: Inspection) -> list[_Objection]:
        table = found.defects
        sure = table.flagged & ~table.review
        if self._may_be_air(found):
            sure &= table.voxels < _SMALLEST_PART
        unexplained = table.open & ~table.flagged
        objections = [_Objection("review", "An opening that may be designed", unexplained)]
        breaches = {}
        if self.max_length_mm is not None:
            too_long = table.length_mm > self.max_length_mm
            breaches[f"Longer than {self.max_length_mm:g} mm"] = too_long
        if self.min_surface_distance_mm is not None:
            too_near = table.surface_distance_mm < self.min_surface_distance_mm
            breaches[f"Within {self.min_surface_distance_mm:g} mm of the surface"] = too_near
        for cause, broken in breaches.items():
            objections.append(_Objection("reject", cause, broken & sure))
            objections.append(_Objection("review", f"{cause}, but not sure", broken & ~sure))
        if self.min_surface_distance_mm is not None:
            unknown = table.surface_distance_mm.isna()
            objections.append(_Objection("review", "No surface to measure from", unknown))
        if (limit := self.max_porosity_percent) is not None:
            unsure = table.review & ~table.flagged & (table.kind != "inclusion")
            added = table.voxels[unsure].sum() / found.part_voxels
            if 100 * found.porosity <= limit < 100 * (found.porosity + added):
                cause = f"Porosity over {limit:g}% if what is doubtful counts"
                objections.append(_Objection("review", cause, unsure))

        if not breaches and self.max_porosity_percent is None:
            objections.append(_Objection("review", "No rule to judge by", table.kind.notna()))
        elif self.max_length_mm is None:
            for kind, name in (("crack", "A crack"), ("inclusion", "An inclusion")):
                cause = f"{name}, and no rule on length"
                objections.append(_Objection("review", cause, table.kind == kind))
        else:
            objections.append(_Objection("review", "Seen in part, so may be longer", table.cut))
        return objections
