"""How far an estimate can be trusted."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .. import _checks as checks
from .._inference.comparison import Comparison
from .._kernels import BackendName, select
from .._kernels.arrays import Array, Floats, scattered
from .._labels.columns import frame_of, label_columns
from .episodes import Episodes
from .logs import in_memory
from .results import Estimate, Result

if TYPE_CHECKING:
    import polars as pl


def interval(
    log: Episodes,
    estimate: Estimate,
    level: float = 0.95,
    *,
    backend: BackendName = "native",
    threads: int | None = None,
) -> tuple[Floats, Floats]:
    """Confidence limits (low, high) for an estimate by `direct_utility` or `adp` from the same log.

    Episodes, not visits, are taken as independent. The limits are NaN for a state seen in fewer than 10 episodes,
    one whose episodes hardly ever differ, or one whose extrapolated share is above 0.01.
    """
    data = in_memory(log, "interval")
    if checks.instance("estimate", estimate, Result, "a result").method not in ("direct_utility", "adp"):
        raise ValueError(f"interval is for direct_utility and adp, not for {estimate.method}")
    if not 0 < checks.number("level", level) < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.95, not {level!r}")
    with select(backend, threads) as chosen:
        if estimate.states == data.labels and np.array_equal(estimate.visits, data.by_state.visits):
            comparison, is_adp = (
                Comparison(data, estimate.gamma, estimate.first_visit, chosen),
                estimate.method == "adp",
            )
            own = comparison.adp if is_adp else comparison.direct
            if comparison.agree(estimate.values, own.reported.values, estimate.error_bound or 0.0):
                return comparison.adp_limits(level) if is_adp else comparison.direct_limits(level)
    raise ValueError("the estimate was not made from this log")


def compare(
    log: Episodes, *, gamma: float = 1.0, backend: BackendName = "native", threads: int | None = None
) -> pl.DataFrame:
    """A row for each state, with its direct and ADP estimates and their 95% intervals.

    `disagree` marks states where the two differ by more than chance: the state does not hold all that matters,
    so ADP's value is off and the direct one is the one to use.
    """
    data, gamma = in_memory(log, "compare"), checks.fraction("gamma", gamma)
    with select(backend, threads) as chosen:
        comparison = Comparison(data, gamma, False, chosen)
        columns: dict[str, Array] = {"visits": data.by_state.visits, "episodes": comparison.episodes}
        columns["direct"] = comparison.direct.reported.values
        columns["direct_low"], columns["direct_high"] = comparison.direct_limits(0.95)
        columns["adp"] = comparison.adp.reported.values
        columns["adp_low"], columns["adp_high"] = comparison.adp_limits(0.95)
        columns["extrapolated"], columns["disagree"] = comparison.adp.reported.extrapolated, comparison.disagree()
    return frame_of(label_columns("state", data.labels, taken=[*columns, "td"]), columns)


def td_errors(
    log: Episodes, estimate: Result, *, backend: BackendName = "native", threads: int | None = None
) -> Floats:
    """r + gamma V(s') - V(s) for each row, in source order: what the step added.

    It is NaN where a value or the next state is unknown, and for rows that `stop_at` ignored.
    """
    data = in_memory(log, "td_errors")
    codes = checks.instance("estimate", estimate, Result, "a result").states.find_all(data.labels)
    values = np.append(np.where(codes < 0, np.nan, estimate.values[codes]), np.nan)
    with select(backend, threads) as chosen:
        errors = chosen.kernels.td_errors(data.steps, values, estimate.gamma, None, chosen.threads)
    return errors if data.rows is None else scattered(errors, data.rows, data.n_rows or len(errors), np.nan)
