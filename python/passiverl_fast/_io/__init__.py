"""Tables in and out, as plain columns. Nothing here knows of episodes or models."""

from .batch import Batch
from .labels import as_integers
from .reader import TableReader, open_table
from .source import Kind
from .times import parse_time
from .writing import check_ending, whole_file, write_table

__all__ = [
    "Batch",
    "Kind",
    "TableReader",
    "as_integers",
    "check_ending",
    "open_table",
    "parse_time",
    "whole_file",
    "write_table",
]
