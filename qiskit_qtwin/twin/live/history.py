"""The latest readings and their results."""

import math
from collections.abc import Sequence

import numpy as np
import orjson

from .database import Database
from .rows import Row

ROWS_KEPT = 10_000
_TABLE = """
CREATE TABLE IF NOT EXISTS history (
    number INTEGER PRIMARY KEY, results TEXT, readings BLOB, scores BLOB
)
"""


def _packed(values: np.ndarray) -> list[bytes]:
    return [row.tobytes() for row in values.astype("<f8")]


def _unpacked(data: bytes) -> list[float | None]:
    return [None if math.isnan(value) else value for value in np.frombuffer(data, "<f8").tolist()]


class History:
    """The last ``ROWS_KEPT`` rows, in a monitor's database."""

    def __init__(self, database: Database) -> None:
        self._database = database
        with database.transaction() as connection:
            connection.execute(_TABLE)

    def add(self, rows: Sequence[Row], readings: np.ndarray, scores: np.ndarray) -> None:
        """Add rows with their readings and the scores of their residuals; drop the oldest."""
        numbers = [row["number"] for row in rows]
        texts = [orjson.dumps(row).decode() for row in rows]
        records = zip(numbers, texts, _packed(readings), _packed(scores), strict=True)
        with self._database.transaction() as connection:
            connection.execute("DELETE FROM history WHERE number <= ?", [numbers[-1] - ROWS_KEPT])
            connection.executemany("INSERT INTO history VALUES (?, ?, ?, ?)", records)

    def clear(self) -> None:
        """Forget every row."""
        with self._database.transaction() as connection:
            connection.execute("DELETE FROM history")

    def latest(self, count: int, after: int = 0) -> list[Row]:
        """Return the last rows whose numbers are above ``after``, oldest first, with readings."""
        query = "SELECT * FROM history WHERE number > ? ORDER BY number DESC LIMIT ?"
        with self._database.transaction() as connection:
            found = connection.execute(query, [after, count]).fetchall()
        return [
            orjson.loads(text) | {"readings": _unpacked(readings), "scores": _unpacked(rest)}
            for _, text, readings, rest in reversed(found)
        ]

    def texts_after(self, number: int, count: int) -> list[tuple[int, str]]:
        """Return the number and the JSON of the first rows past ``number``."""
        query = "SELECT number, results FROM history WHERE number > ? ORDER BY number LIMIT ?"
        with self._database.transaction() as connection:
            return connection.execute(query, [number, count]).fetchall()
