"""What the user asked to open."""

import re
from dataclasses import dataclass
from pathlib import Path

_NAMED_LIKE_A_MASK = re.compile("mask|label|seg|pores|defects", re.IGNORECASE)


@dataclass(frozen=True)
class Request:
    """A file or folder, the name after its ``::`` if any, and whether a mask is wanted."""

    path: Path
    name: str | None = None
    labels: bool = False

    def choose(self, names: list[str], what: str) -> str:
        """Return the one of ``names`` that was named, or else the only one of the wanted kind.

        Raises:
            ValueError: Listing the names, if that does not settle it.
        """
        if self.name:
            fitting = [name for name in names if name == self.name.strip("/")]
        else:
            fitting = [n for n in names if bool(_NAMED_LIKE_A_MASK.search(n)) == self.labels]
            fitting = fitting or names
        if len(fitting) != 1:
            raise ValueError(
                f"Name one {what} of {self.path}, as {self.path}::NAME; it has: "
                f"{', '.join(names) or 'none'}."
            )
        return fitting[0]
