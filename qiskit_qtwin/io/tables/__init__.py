"""Tables of readings and cases: reading them, following a growing log, and writing them."""

from .files import read_blocks, read_table
from .table import Table
from .writing import check_table_output, table_writer, write_table

__all__ = [
    "Table",
    "check_table_output",
    "read_blocks",
    "read_table",
    "table_writer",
    "write_table",
]
