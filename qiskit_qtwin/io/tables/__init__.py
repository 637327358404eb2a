"""Tables of readings and cases: reading them, following a growing log, and writing them."""

from .files import check_table_output, read_table, write_table

__all__ = ["check_table_output", "read_table", "write_table"]
