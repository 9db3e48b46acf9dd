"""Logs that are read a piece at a time, from files larger than memory or on a Dask cluster."""

from .base import Scan
from .opening import scan

__all__ = ["Scan", "scan"]
