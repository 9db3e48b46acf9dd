"""Values from a log."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal

import numpy as np

from .. import _checks as checks
from .._estimators import td as temporal_difference
from .._estimators.adp import Adp
from .._estimators.direct import Direct
from .._estimators.step_sizes import Alpha
from .._kernels import BackendName, select
from .._labels.labels import Label
from .episodes import Episodes
from .logs import Scan, any_log
from .mdp import EstimatedMDP, counts_of
from .results import Estimate, Result, learned_by


def direct_utility(
    log: Episodes | Scan,
    *,
    gamma: float = 1.0,
    first_visit: bool = False,
    backend: BackendName = "native",
    threads: int | None = None,
) -> Estimate:
    """The mean reward-to-go of each state's visits, or of its first visit in each episode.

    Cut-off returns are completed with what `adp` expects after them.
    """
    gamma, source = checks.fraction("gamma", gamma), any_log(log)
    if not isinstance(first_visit, bool | np.bool_):
        raise TypeError(f"first_visit must be True or False, not {checks.show(first_visit)}")
    with select(backend, threads) as chosen:
        values, extrapolated = Direct(source, gamma, bool(first_visit), chosen).reported
        by_state = source.count_states(chosen)
    return Estimate(
        "direct_utility", gamma, by_state.states, values, by_state.visits, extrapolated, first_visit=bool(first_visit)
    )


def estimate_model(
    log: Episodes | Scan, *, backend: BackendName = "native", threads: int | None = None
) -> EstimatedMDP:
    """The model that a log's counts make: P(s' | s, a) = N(s, a, s') / N(s, a), with mean rewards."""
    with select(backend, threads) as chosen:
        return EstimatedMDP(any_log(log).count(chosen), chosen)


def adp(
    log: Episodes | Scan | EstimatedMDP,
    *,
    gamma: float = 1.0,
    tol: float | None = None,
    backend: BackendName = "native",
    threads: int | None = None,
) -> Estimate:
    """The values of the recorded behaviour in the estimated model (Russell and Norvig, passive ADP).

    It makes the most of a log, provided that the state holds all that matters; `compare` tests that.
    """
    gamma, tol = checks.fraction("gamma", gamma), None if tol is None else checks.positive("tol", tol)
    with select(backend, threads) as chosen:
        if isinstance(log, EstimatedMDP):
            fitted = Adp(counts_of(log), gamma, tol, chosen)
        else:
            fitted = Adp.of(
                any_log(log, "Episodes, a scan or an estimated model; evaluate takes a known model"), gamma, tol, chosen
            )
    (values, extrapolated), by_state = fitted.reported, fitted.counts.by_state
    return Estimate("adp", gamma, by_state.states, values, by_state.visits, extrapolated, fitted.error_bound)


def td(
    log: Episodes | Scan,
    *,
    alpha: Alpha,
    gamma: float = 1.0,
    lam: float = 0.0,
    initial: float | Mapping[Label, float] | Literal["first_reward"] | Estimate = 0.0,
    passes: int = 1,
    backend: BackendName = "native",
    threads: int | None = None,
) -> Estimate:
    """TD(lambda) with accumulating traces, over the steps in log order.

    `alpha` is a number, `harmonic(c)`, or a function of the state's visits including this one. `initial` is a
    number, `{state: value}`, "first_reward" (a new state starts at its own reward) or an earlier result of `td`
    to go on from. A state that was never updated is NaN.
    """
    gamma, lam, passes = checks.fraction("gamma", gamma), checks.fraction("lam", lam), checks.whole("passes", passes, 1)
    with select(backend, threads) as chosen:
        earlier = learned_by(initial) if isinstance(initial, Result) else temporal_difference.before_learning(initial)
        learned = temporal_difference.td(any_log(log), earlier, alpha, gamma, lam, passes, chosen)
    states, visits = learned.by_state.states, learned.by_state.visits
    return Estimate("td", gamma, states, learned.values, visits, np.zeros(len(states)), _learned=learned)
