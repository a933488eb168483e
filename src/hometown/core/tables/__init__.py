"""Tables as people save them: labels, stations, accounts and posts."""

from hometown.core.tables.reader import Column, read_table

__all__ = ["Column", "read_table"]
