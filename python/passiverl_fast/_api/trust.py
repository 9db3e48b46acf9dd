"""How far an estimate can be trusted."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np

from .. import _checks as checks
from .._errors import InputError
from .._estimators.importance import ImportanceSampled
from .._estimators.question import Question
from .._inference.comparison import Comparison, differences
from .._kernels import BackendName, select
from .._kernels.arrays import Array, Floats, scattered
from .._labels.columns import frame_of, label_columns
from .episodes import Episodes
from .logs import Scan, any_log, in_memory
from .results import Estimate, Result, question_of

if TYPE_CHECKING:
    import polars as pl


@overload
def interval(
    log: Episodes | Scan,
    estimate: Estimate,
    level: float = ...,
    *,
    of: Literal["states"] = ...,
    backend: BackendName = ...,
    threads: int | None = ...,
) -> tuple[Floats, Floats]: ...
@overload
def interval(
    log: Episodes | Scan,
    estimate: Estimate,
    level: float = ...,
    *,
    of: Literal["start"],
    backend: BackendName = ...,
    threads: int | None = ...,
) -> tuple[float, float]: ...
def interval(
    log: Episodes | Scan,
    estimate: Estimate,
    level: float = 0.95,
    *,
    of: str = "states",
    backend: BackendName = "native",
    threads: int | None = None,
) -> tuple[Floats, Floats] | tuple[float, float]:
    """Confidence limits (low, high) for an estimate by `direct_utility` or `adp` from the same log.

    They are arrays in the order of the states or, with `of="start"`, two numbers for the start value. Episodes, not
    visits, are taken as independent. The limits are NaN for a state seen in fewer than 10 episodes, one whose
    episodes hardly ever differ, or one whose extrapolated share is above 0.01; and ADP's where it disagrees with
    the direct estimate.
    """
    source = any_log(log)
    if checks.instance("estimate", estimate, Result, "a result").method not in ("direct_utility", "adp"):
        raise ValueError(f"interval is for direct_utility and adp, not for {estimate.method}")
    if not 0 < checks.number("level", level) < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.95, not {level!r}")
    if of not in ("states", "start"):
        raise ValueError(f'of must be "states" or "start", not {checks.show(of)}')
    not_its_own = ValueError("the estimate was not made from this log")
    with select(backend, threads) as chosen:
        by_state = source.count_states(chosen)
        if estimate.states != by_state.states or not np.array_equal(estimate.visits, by_state.visits):
            raise not_its_own
        comparison = Comparison(source, question_of(estimate), chosen)
        is_adp = estimate.method == "adp"
        own = comparison.adp if is_adp else comparison.direct
        if not comparison.agree(estimate.values, own.reported.values, estimate.error_bound or 0.0):
            raise not_its_own
        if of == "start":
            return comparison.start_limits(is_adp, level)
        return comparison.adp_limits(level) if is_adp else comparison.direct_limits(level)


def compare(
    log: Episodes | Scan,
    *,
    gamma: float = 1.0,
    horizon: float | None = None,
    policy: Any = None,
    behaviour: Any = None,
    backend: BackendName = "native",
    threads: int | None = None,
) -> pl.DataFrame:
    """A row for each state, with its direct and ADP estimates and their 95% intervals.

    `disagree` marks states where the two differ by more than chance: the state does not hold all that matters,
    so ADP's value is off and the direct one is the one to use. `policy` and `behaviour` are as for
    `direct_utility`. In a log with groups, `difference` is the direct value less that in the first group.
    """
    source = any_log(log)
    question = Question.checked(gamma, horizon, False, policy, behaviour)
    with select(backend, threads) as chosen:
        return table_of(Comparison(source, question, chosen))


def table_of(comparison: Comparison) -> pl.DataFrame:
    by_state = comparison.adp.counts.by_state
    columns: dict[str, Array] = {"visits": by_state.visits, "episodes": comparison.episodes}
    columns["direct"] = comparison.direct.reported.values
    columns["direct_low"], columns["direct_high"] = comparison.direct_limits(0.95)
    columns["adp"] = comparison.adp.reported.values
    columns["adp_low"], columns["adp_high"] = comparison.adp_limits(0.95)
    columns["extrapolated"], columns["disagree"] = comparison.adp.reported.extrapolated, comparison.disagree
    if isinstance(comparison.direct, ImportanceSampled):
        columns["effective_episodes"] = comparison.direct.by_state.effective_episodes
    if comparison.adp.counts.conventions.has_groups:
        states, limits = by_state.states, (columns["direct_low"], columns["direct_high"])
        first = states.find_all([(states[0][0], *state[1:]) for state in states])
        names = "difference", "difference_low", "difference_high"
        columns |= zip(names, differences(columns["direct"], limits, first), strict=True)
    return frame_of(label_columns("state", by_state.states, taken=[*columns, "td"]), columns)


def td_errors(
    log: Episodes, estimate: Result, *, backend: BackendName = "native", threads: int | None = None
) -> Floats:
    """r + gamma V(s') - V(s) for each row, in source order: what the step added.

    It is NaN where a value or the next state is unknown, and for rows that `stop_at` ignored.
    """
    data = in_memory(log, "td_errors")
    codes = checks.instance("estimate", estimate, Result, "a result").states.find_all(data.labels)
    values = np.append(np.where(codes < 0, np.nan, estimate.values[codes]), np.nan)
    if getattr(estimate, "horizon", None) is not None:
        raise InputError(
            "td_errors needs an estimate without a {horizon}, as each step has less time left than the last"
        )
    steps = data.conventions.discounted(data.steps, estimate.gamma)
    with select(backend, threads) as chosen:
        errors = chosen.kernels.td_errors(
            steps, values, data.conventions.gamma_of_a_step(estimate.gamma), None, chosen.threads
        )
    return errors if data.rows is None else scattered(errors, data.rows, data.n_rows or len(errors), np.nan)
