"""Logs that are read a piece at a time, from files larger than memory or on a Dask cluster."""

from typing import Any

from ..roles import LogRoles, open_log
from .base import Progress, ScannedLog

__all__ = ["Progress", "ScannedLog", "open_scan"]


def open_scan(source: Any, roles: LogRoles, progress: Progress | None) -> ScannedLog:
    if type(source).__module__.partition(".")[0] == "dask":
        from .cluster import ClusterScan

        return ClusterScan(source, roles, progress)
    from .local import LocalScan

    return LocalScan(*open_log(source, roles), progress)
