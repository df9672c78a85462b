"""Reading every table that paxcast takes, as its publisher wrote it."""

from paxcast.read.data import read_data
from paxcast.read.options import Data, ReadOptions, Source, Table, parse_columns
from paxcast.read.tables import read_table

__all__ = ["Data", "ReadOptions", "Source", "Table", "parse_columns", "read_data", "read_table"]
