"""Ansys PRNSOL listings. Page headers repeat, and a minus sign may take the place of a space."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ..step import Step
from .columns import column_loaders, listed_results
from .printed_rows import Block, merge_blocks, read_printout

SIGNATURE = re.compile(r"NODAL SOLUTION|^\s*NODE\s+(UX|ROTX|SX|S1|EP\w\wX)\s.*\n.*\d\.", re.M)

# An exponent's third digit is the next number's first if a point follows it.
_NUMBER = re.compile(r"[-+]?(?:\d+\.\d*|\.\d+)(?:[Ee][-+]\d\d(?:\d(?![.\d]))?)?")
_ROW = re.compile(rf"\s*(\d+)(?![\d.])((?:\s*(?>{_NUMBER.pattern}))+)\s*")
_ANY_CELL = re.compile(r"[-+]?\d*\.\d*(?:E[-+]?\d*)?")
# Fortran drops the E to make room for an exponent of three digits.
_BARE_EXPONENT = re.compile(r"(?<=\d)(?=[-+]\d{3}(?![.\d]))")
_STARTS_AS_ROW = re.compile(r"(?i)\s*\d+(\s*$|\s*[-+.*]|\s+(\d|nan|inf))")
_HEADER = re.compile(r"\s*NODE((?:\s+[A-Z][A-Z0-9]*)+)\s*")
_TITLE = re.compile(r"PRINT\s+(\w+).*SOLUTION")
_LOAD_STEP = re.compile(r"LOAD STEP=\s*(\d+)\s+SUBSTEP=\s*(\d+)")
_TIME = re.compile(rf"^\s*(?:TIME|FREQ)=\s*({_NUMBER.pattern})")
_AXES = re.compile(r"THE FOLLOWING .* ARE IN ")
# The columns of a listing without headers, by its title and their number.
_UNLABELLED = {
    ("U", 3): "UX UY UZ",
    ("U", 4): "UX UY UZ USUM",
    ("ROT", 4): "ROTX ROTY ROTZ RSUM",
    ("DOF", 6): "UX UY UZ ROTX ROTY ROTZ",
    ("S", 5): "S1 S2 S3 SINT SEQV",
    ("S", 6): "SX SY SZ SXY SYZ SXZ",
    ("EPEL", 6): "EPELX EPELY EPELZ EPELXY EPELYZ EPELXZ",
}


@dataclass
class _Case:
    blocks: dict[tuple[str, ...], Block] = field(default_factory=dict)
    listed: dict[str, set[int]] = field(default_factory=dict)
    time: float | None = None


class _Listing:
    """Reads a listing line by line, and remembers what the headers above have said."""

    def __init__(self) -> None:
        self.cases: dict[tuple[str, ...], _Case] = {}
        self._load_step: tuple[str, ...] = ()
        self._time: float | None = None
        self._title = ""
        self._names: list[str] = []
        self._global_axes = True
        self._block: Block | None = None
        self._listed: set[int] = set()

    def _open_block(self, width: int) -> Block:
        names = self._names or _UNLABELLED.get((self._title, width), "").split()
        if not names:
            raise ValueError("the columns have no headers, and cannot be told from the title")
        self._names = names
        case = self.cases.setdefault(self._load_step, _Case(time=self._time))
        self._listed = case.listed.setdefault(names[0], set())
        return case.blocks.setdefault(tuple(names), Block(names, self._global_axes))

    def split_row(self, line: str) -> tuple[int, list[str]] | None:
        row = _ROW.fullmatch(line) or _ROW.fullmatch(_BARE_EXPONENT.sub("E", line))
        return (int(row[1]), _NUMBER.findall(row[2])) if row else None

    def add_row(self, node: int, cells: list[str]) -> None:
        block = self._block = self._block or self._open_block(len(cells))
        if len(cells) != len(block.names):
            if block.names[len(cells) :] != ["ROTX", "ROTY", "ROTZ"]:
                raise ValueError(f"expected {len(block.names)} values, got {len(cells)}")
            cells += ["nan"] * 3  # A solid's node, among those of beams or shells.
        if node in self._listed:
            raise ValueError(f"node {node} is listed twice; list one shell face and one result")
        self._listed.add(node)
        block.nodes.append(node)
        block.cells += cells

    def add_text(self, line: str) -> None:
        if header := _HEADER.fullmatch(line):
            self._names = header[1].split()
        elif title := _TITLE.search(line):
            self._title = title[1]
            self._names = []
        elif load_step := _LOAD_STEP.search(line):
            self._load_step = load_step.groups()
        elif time := _TIME.match(line):
            self._time = float(time[1])
        elif _AXES.search(line):
            self._global_axes = "GLOBAL" in line
        elif line.rstrip() == "1" or line.lstrip().startswith("VALUE"):
            return  # A page break for line printers, or the extremes under a table.
        elif _STARTS_AS_ROW.match(line) or self._is_row_without_node(line):
            raise ValueError("this row of results is damaged")
        else:
            return
        self._block = None

    def _is_row_without_node(self, line: str) -> bool:
        has_words = re.search(r"[A-Za-z]{2}", line)
        return bool(self._names and _NUMBER.search(line) and not has_words)


def read_steps(path: Path, text: str) -> Iterator[Step]:
    """Yield a step for each load step and substep of a listing.

    Raises:
        UnreadableFile: If a line is neither a whole row nor a heading; the message names it.
    """
    listing = _Listing()
    read_printout(path, text, listing, _ANY_CELL)
    for case in listing.cases.values():
        node_ids, columns = merge_blocks(list(case.blocks.values()))
        quantities = column_loaders(columns)
        several_tables = len(case.blocks) > 1 and "U" in quantities
        defaults = ["U"] if several_tables else listed_results(quantities)
        yield Step(quantities, node_ids, time=case.time, defaults=defaults)
