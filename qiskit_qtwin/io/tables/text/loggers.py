"""The headers that particular loggers write, which say more than a guess could."""

from ..cells import NUMBER_LIKE, split_line
from .header import Header, NoRows, trimmed

# Campbell's two-byte floats end at ±7999, or at ±6999 in older loggers, which write -99999 for a
# failed measurement in high resolution.
_CAMPBELL_FAULTS = (-7999.0, 7999.0, -6999.0, -99999.0)
_CATMAN_FAULTS = (-1e6,)
HOBO_FAULTS = (-888.88, -888.888, -888.9)
LABVIEW_TIME = "X_Value"
LABVIEW_UNITS = "Y_Unit_Label"


def stated_separator(lines: list[str]) -> str | None:
    """Return the separator that a file's first line states or shows, or None."""
    first = lines[0].strip('"') if lines else ""
    if first.startswith("sep=") and first[4:5] in tuple(",;\t|"):
        return first[4]
    for mark in ("LabVIEW Measurement", "TOA5"):
        if first.startswith(mark) and (after := first[len(mark) :].lstrip('"')[:1]):
            return after if after in ",;\t" else None
    return None


def _toa5(rows: list[list[str]]) -> Header | None:
    """Four lines: the station, names, units, and how each value was processed."""
    if len(rows) < 4:
        return None
    return Header(4, rows[1], rows[2], fault_codes=_CAMPBELL_FAULTS)


def _catman(rows: list[list[str]]) -> Header | None:
    """Names and units, then some thirty lines of settings for each channel."""
    wide = [index for index, row in enumerate(rows) if len(trimmed(row)) > 1]
    for index in wide[2:]:
        if all(NUMBER_LIKE.fullmatch(cell) for cell in rows[index] if cell):
            return Header(index, rows[wide[0]], rows[wide[0] + 1], fault_codes=_CATMAN_FAULTS)
    return None


def _labview(rows: list[list[str]]) -> Header | None:
    """Lines of settings, each with its key in the column of times, and then the names."""
    keys = [row[0] for row in rows]
    if LABVIEW_TIME not in keys:
        return None
    length = keys.index(LABVIEW_TIME) + 1
    settings = {row[0]: row for row in rows[:length]}
    names = list(settings[LABVIEW_TIME])
    for position, samples in enumerate(settings.get("Samples", [])[: len(names)]):
        if samples == "0":  # A channel that was wired up but not recorded.
            names[position] = ""
    return Header(length, names, ["", *settings.get(LABVIEW_UNITS, [])[1:]])


def logger_header(lines: list[str], separator: str, source: str) -> Header | None:
    """Return the header of a Campbell TOA5, HBM catman or LabVIEW file; None for any other.

    Raises:
        NoRows: If the file is one of these, and ends within its header.
    """
    readers = {"TOA5": _toa5, "HBM_CATMAN": _catman, "LabVIEW Measurement": _labview}
    for mark, reader in readers.items():
        if lines and lines[0].lstrip('"').startswith(mark):
            rows = [split_line(line, separator) for line in lines]
            if header := reader(rows):
                return header
            # LabVIEW can be told to write no names; its rows are then found like any others.
            if reader is not _labview or not any(NUMBER_LIKE.fullmatch(c) for c in rows[-1][:1]):
                raise NoRows(f"{source} holds no rows of numbers.")
    return None
