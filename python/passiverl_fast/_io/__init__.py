"""Tables in and out, as plain columns. Nothing here knows of episodes or models."""

from .arrays import batch_of, parse_time
from .batch import Batch
from .header import Sought
from .labels import as_integers
from .opening import open_table
from .origin import Origin
from .reader import TableReader
from .source import Kind
from .time_formats import COUNTS, NUMBER, is_pattern
from .writing import check_ending, whole_file, write_table
from .zones import Times

__all__ = [
    "COUNTS",
    "NUMBER",
    "Batch",
    "Kind",
    "Origin",
    "Sought",
    "TableReader",
    "Times",
    "as_integers",
    "batch_of",
    "check_ending",
    "is_pattern",
    "open_table",
    "parse_time",
    "whole_file",
    "write_table",
]
