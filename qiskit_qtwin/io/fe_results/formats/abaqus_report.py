"""Abaqus field output reports (``.rpt``) of values at unique nodes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ..step import Step
from .columns import column_loaders, displacement_or_all
from .printed_rows import Block, merge_blocks, read_printout

SIGNATURE = re.compile(r"Field Output [Rr]eport")

_NUMBER = re.compile(r"[-+]?(?:\d+\.\d*|\.\d+)(?:[Ee][-+]?\d+)?")
_ROW = re.compile(rf"\s*(\d+)((?:\s+(?:{_NUMBER.pattern}|NoValue))+)\s*")
_SOURCE = re.compile(r"\s*(ODB|Step|Frame):(.*)")
_REGION = re.compile(r"reported at (.+?) for (?:part|region): *([^.\s]+)")
_TIME = re.compile(rf"(?:Step Time|Freq|Arc Length) *= *({_NUMBER.pattern})")
_HEADER = re.compile(r"\s*Node(?: Label)?((?:\s+\S+)+)\s*")
_FOOTER = re.compile(r"\s*(Minimum|Maximum|Total|At Node)\b")


@dataclass
class _Frame:
    source: dict[str, str]
    blocks: list[Block] = field(default_factory=list)
    part_of: dict[int, str] = field(default_factory=dict)


class _Report:
    """Reads a file line by line. Abaqus appends to it, so it may hold many reports."""

    def __init__(self) -> None:
        self.frames: list[_Frame] = []
        self._source: dict[str, str] = {}
        self._part = ""
        self._names: list[str] = []
        self._block: Block | None = None
        self._frame = _Frame({})
        self._listed: set[int] = set()
        self._starts_report = True

    def _frame_to_extend(self) -> _Frame:
        for frame in reversed(self.frames):
            if frame.source == self._source:
                # A later report of the same values is another run of the same job.
                again = self._starts_report and any(
                    set(block.names) & set(self._names) for block in frame.blocks
                )
                if not again:
                    return frame
                break
        self.frames.append(_Frame(dict(self._source)))
        return self.frames[-1]

    def split_row(self, line: str) -> tuple[int, list[str]] | None:
        row = _ROW.fullmatch(line)
        return (int(row[1]), row[2].replace("NoValue", "nan").split()) if row else None

    def add_row(self, node: int, cells: list[str]) -> None:
        if len(cells) != len(self._names):
            raise ValueError(f"expected {len(self._names)} values, got {len(cells)}")
        if self._block is None:
            self._frame = self._frame_to_extend()
            self._block = Block(self._names)
            self._frame.blocks.append(self._block)
            self._starts_report = False
            self._listed = set()
        if (part := self._frame.part_of.setdefault(node, self._part)) != self._part:
            raise ValueError(f"{part} and {self._part} both have a node {node}; report one part")
        if node in self._listed:
            raise ValueError(f"node {node} is listed twice in one table")
        self._listed.add(node)
        self._block.nodes.append(node)
        self._block.cells += cells

    def add_text(self, line: str) -> None:
        if "Field Output Report," in line:
            self._starts_report = True
        elif source := _SOURCE.match(line):
            self._source[source[1]] = source[2].strip()
        elif region := _REGION.search(line):
            if region[1] != "nodes":
                raise ValueError("only the position Unique Nodal is supported")
            self._part = region[2]
        elif re.match(r"\s*Source\s+[2-9]", line):
            raise ValueError("reports of several sources are not supported")
        elif header := _HEADER.fullmatch(line):
            self._names = header[1].split()
            self._block = None
            if len(set(self._names)) < len(self._names):
                raise ValueError("a result is listed at several section points; report one")
        elif re.match(r"\s*(\d|[-+.]\d)", line) or (
            self._block and not _FOOTER.match(line) and _NUMBER.fullmatch(line.split()[-1])
        ):
            raise ValueError("this row of results is damaged")


def read_steps(path: Path, text: str) -> Iterator[Step]:
    """Yield a step for each frame that is reported. A node of two regions is averaged.

    Raises:
        UnreadableFile: If a line is neither a whole row nor a heading; the message names it.
    """
    report = _Report()
    read_printout(path, text, report, _NUMBER)
    for frame in report.frames:
        node_ids, columns = merge_blocks(frame.blocks)
        quantities = column_loaders(columns)
        time = _TIME.search(frame.source.get("Frame", ""))
        yield Step(
            quantities,
            node_ids,
            time=float(time[1]) if time else None,
            defaults=displacement_or_all(quantities),
        )
