"""Headers in the midst of a file, as a logger writes when it restarts with another program."""

import re
from dataclasses import replace

from ...units import is_common_unit
from ..cells import is_comment, is_word
from ..columns import Column, NameIndex, distinct_titles, is_label_name, named_column, split_unit
from .layout import TextLayout
from .loggers import LABVIEW_UNITS

_CODED_NAME = re.compile(r"\S*[\d_]\S*")  # Such as S1 or tilt_a, which is no word of a note.


def has_our_names(row: list[str], layout: TextLayout) -> bool:
    """Return whether cells are a header: for half of the measurements, or under our ``Time``."""
    index = NameIndex(row)
    ours = {cell for column in layout.measured for cell in index.find(column.name)}
    others = [cell for place, cell in enumerate(row) if cell and place not in ours]
    is_full = len(ours) + len(others) >= max(len(row) - 1, layout.width // 2 + 1)
    # A note may mention a channel, as "S1,was replaced" does.
    is_note = len(ours) == 1 < len(layout.measured) and any(" " in cell for cell in others)
    has_half = 2 * len(ours) >= len(layout.measured)
    starts_alike = row[:1] == (layout.header.names or [])[:1] and is_label_name(row[0])
    is_header = (has_half and not is_note) or (starts_alike and len(row) >= layout.width)
    return is_header and is_full and all(map(is_word, others))


def has_only_new_names(row: list[str], layout: TextLayout) -> bool:
    """Return whether cells that hold none of our names are still a header, and no note."""
    names = layout.header.names or []
    cells = row[1:] if row[:1] == names[:1] == [""] else row
    if not names or len(row) < max(layout.width, 2):
        return False
    if len(set(cells)) < len(cells) or not all(map(is_word, cells)):
        return False
    if any(NameIndex(row).find(column.name) for column in layout.measured):
        return False
    bare = [split_unit(cell)[0] for cell in cells]
    if 2 * sum(bool(_CODED_NAME.fullmatch(name)) for name in bare) >= len(bare):
        return True
    # Blanks part the words of any note into cells, and instruments write OPEN or OVER as values.
    is_prose = layout.separator == " "
    is_prose |= any(" " in name for name in bare) and not any(" " in name for name in names)
    is_prose |= all(len(name) == 1 for name in bare)
    return not is_prose and not all(len(name) > 2 and name.isupper() for name in bare)


def under_names(names: list[str], layout: TextLayout) -> TextLayout:
    """Return the layout of the rows under a header with other names, or another order."""
    before = [*layout.measured, *layout.labels]
    index = NameIndex([column.name for column in before])
    measured: list[Column] = []
    labels: list[Column] = []
    for position, name in enumerate(names):
        found = index.find(name or "index")[:1]
        if not name and not found:
            continue
        column = named_column(position, name)
        if found and not column.unit:
            column = replace(column, unit=before[found[0]].unit)
        is_label = found[0] >= len(layout.measured) if found else is_label_name(name)
        (labels if is_label else measured).append(column)
    numbered = [column.name for column in layout.labels if column.position == layout.numbered]
    return replace(
        layout,
        header=replace(layout.header, names=names),
        measured=measured,
        labels=distinct_titles(labels),
        width=len(names),
        fewest_cells=max((column.position + 1 for column in measured), default=0),
        numbered=next((column.position for column in labels if column.name in numbered), None),
    )


def units_in(row: list[str], layout: TextLayout, *, below_names: bool) -> list[str] | None:
    """Return the unit of each measurement if the cells are a row of units, or else None."""
    padded = row + [""] * layout.width
    units = [padded[position] for position in layout.positions]
    if row[:1] == [LABVIEW_UNITS]:
        return units
    stated = [unit for unit in units if unit]
    if not stated or is_comment(row[0]) or not all(is_word(u) or u == "-" for u in stated):
        return None
    if below_names and layout.header.units:
        return units if 2 * len(stated) >= len(units) else None
    pairs = zip(layout.measured, units, strict=True)
    are_known = all(unit and (unit == c.unit or is_common_unit(unit)) for c, unit in pairs)
    return units if are_known else None


def under_units(units: list[str], layout: TextLayout) -> TextLayout:
    """Return the layout of the rows under a row of units; an empty one stays as it was."""
    measured = [
        named_column(column.position, column.name, unit or column.unit)
        for column, unit in zip(layout.measured, units, strict=True)
    ]
    return layout if measured == layout.measured else replace(layout, measured=measured)
