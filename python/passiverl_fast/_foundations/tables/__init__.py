"""Tables in and out, as plain columns. Nothing here knows of episodes or models."""

from .batch import Batch
from .labels import as_integers
from .source import Kind
from .table import Table, open_table
from .times import parse_time
from .writing import check_ending, whole_file, write_table

__all__ = [
    "Batch",
    "Kind",
    "Table",
    "as_integers",
    "check_ending",
    "open_table",
    "parse_time",
    "whole_file",
    "write_table",
]
