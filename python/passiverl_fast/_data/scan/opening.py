"""Choosing how a source is scanned."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from ..._foundations.checks import show
from ..._foundations.columns import Role
from ..._foundations.labels import Label
from ..log_table import Roles
from ..rewards import Elapsed
from .base import Progress, Scan


def scan(
    source: Any,
    *,
    episode: Role = None,
    state: Role = None,
    reward: str | float | Mapping[Label, float] | Elapsed | None = None,
    action: Role = None,
    next_state: Role = None,
    terminated: Role = None,
    truncated: Role = None,
    finished: str | Iterable[Label] | None = None,
    order: Role = None,
    stop_at: Iterable[Label] | None = None,
    progress: Progress | None = None,
) -> Scan:
    """`Episodes.from_table` without loading, for `estimate_model`, `adp`, `direct_utility` and `td`.

    Files are read in bounded memory, and each episode's rows must be next to each other. A Dask frame is counted
    on the active cluster, and its episodes may interleave. `progress` is called with each batch's number of rows,
    on every pass.
    """
    if progress is not None and not callable(progress):
        raise TypeError(f"progress must be a function of a number of rows, not {show(progress)}")
    find_roles = partial(
        Roles.find,
        episode=episode,
        state=state,
        reward=dict(reward) if isinstance(reward, Mapping) else reward,
        action=action,
        next_state=next_state,
        terminated=terminated,
        truncated=truncated,
        finished=_kept(finished),
        order=order,
        stop_at=_kept(stop_at),
    )
    if type(source).__module__.partition(".")[0] == "dask":
        from .cluster import ClusterScan

        return ClusterScan(source, find_roles, progress)
    from .local import LocalScan

    return LocalScan(source, find_roles, progress)


def _kept(labels: Any) -> Any:
    """A copy, as every batch needs the labels again."""
    return list(labels) if isinstance(labels, Iterable) and not isinstance(labels, str) else labels
