"""Values from a log."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from .. import _checks as checks
from .._chain.chain import Reported
from .._chain.reasons import reasons, unobserved
from .._errors import InputError
from .._estimators import td as temporal_difference
from .._estimators.adp import Adp
from .._estimators.direct import Direct
from .._estimators.history import direct_history, td_history
from .._estimators.importance import ImportanceSampled
from .._estimators.question import Question
from .._estimators.step_sizes import Alpha
from .._kernels import BackendName, select
from .._labels.labels import Label
from .._log.counts import StateCounts
from .._log.data import LogData
from .episodes import Episodes
from .logs import Scan, any_log, in_memory
from .mdp import EstimatedMDP, counts_of
from .results import Estimate, Result, learned_by


def direct_utility(
    log: Episodes | Scan,
    *,
    gamma: float = 1.0,
    horizon: float | None = None,
    first_visit: bool = False,
    policy: Any = None,
    behaviour: Any = None,
    history: bool = False,
    backend: BackendName = "native",
    threads: int | None = None,
) -> Estimate:
    """The mean reward-to-go of each state's visits, or of its first visit in each episode.

    `horizon` counts only the reward within that time, or that many steps if the log has no time; visits that were
    not watched for so long are shared among those that were. Without it, cut-off returns are completed with what
    `adp` expects after them. Another `policy` is estimated by weighted per-decision importance sampling against
    `behaviour`, by default the counted frequencies. `history` keeps a row for each visit.
    """
    question = Question.checked(gamma, horizon, first_visit, policy, behaviour)
    source = any_log(log)
    shown = _log_of_history(log, history)
    if history and (horizon is not None or policy is not None):
        raise InputError("{history} shows plain means of returns, so it cannot go with {horizon} or {policy}")
    with select(backend, threads) as chosen:
        direct = question.direct(source, chosen)
        working = None
        if shown is not None and isinstance(direct, Direct):
            working = direct_history(shown, question.gamma, direct, chosen)
        by_state = source.count_states(chosen)
        effective = None
        start_value = direct.start_value
        if isinstance(direct, ImportanceSampled):
            question = question.as_read(direct.adp)
            effective = direct.by_state.effective_episodes
        why = reasons(
            direct.reported, by_state, source.conventions_of(chosen), source, horizon is not None, policy is not None
        )
    return _estimate(
        "direct_utility",
        question,
        direct.reported,
        by_state,
        effective_episodes=effective,
        history=working,
        _start_value=start_value,
        _reasons=why,
    )


def _log_of_history(log: Episodes | Scan, history: bool) -> LogData | None:
    return in_memory(log, "history=True") if checks.switch("history", history) else None


def _estimate(method: str, question: Question, reported: Reported, by_state: StateCounts, **details: Any) -> Estimate:
    details |= {"first_visit": question.first_visit, "horizon": question.horizon, "_question": question}
    values, extrapolated = reported.values, reported.extrapolated
    return Estimate(
        method, question.gamma, by_state.states, values, by_state.visits, extrapolated, _source=by_state, **details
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
    horizon: float | None = None,
    policy: Any = None,
    tol: float | None = None,
    backend: BackendName = "native",
    threads: int | None = None,
) -> Estimate:
    """The values of the recorded behaviour in the estimated model (Russell and Norvig, passive ADP).

    It makes the most of a log, provided that the state holds all that matters; `compare` tests that. `horizon`
    counts only the reward within that time, or that many steps if the log has no time. Another `policy` is evaluated
    in the same model, where an action that a state never tried is a step into the unknown.
    """
    question = Question.checked(gamma, horizon, policy=policy)
    tol = None if tol is None else checks.positive("tol", tol)
    if tol is not None and horizon is not None:
        raise InputError("give {horizon} or {tol}, not both: values within a horizon have no error bound")
    with select(backend, threads) as chosen:
        if isinstance(log, EstimatedMDP):
            source = None
            fitted = Adp(counts_of(log), question.gamma, question.horizon, tol, chosen, policy)
        else:
            source = any_log(log, "Episodes, a scan or an estimated model; evaluate takes a known model")
            fitted = question.adp(source, chosen, tol)
    reported, by_state = fitted.reported, fitted.counts.by_state
    why = reasons(reported, by_state, fitted.counts.conventions, source, horizon is not None, policy is not None)
    return _estimate("adp", question.as_read(fitted), reported, by_state, error_bound=fitted.error_bound, _reasons=why)


def td(
    log: Episodes | Scan,
    *,
    alpha: Alpha,
    gamma: float = 1.0,
    lam: float = 0.0,
    traces: Literal["dutch", "accumulating", "replacing"] = "dutch",
    initial: float | Mapping[Label, float] | Literal["first_reward"] | Estimate = 0.0,
    passes: int = 1,
    history: bool = False,
    backend: BackendName = "native",
    threads: int | None = None,
) -> Estimate:
    """TD(lambda) over the steps in log order: by default true online TD(lambda), which has dutch `traces`.

    `alpha` is a number, `harmonic(c)`, or a function of the state's visits including this one. `initial` is a
    number, `{state: value}`, "first_reward" (a new state starts at its own reward) or an earlier result of `td`
    to go on from. A state that was never updated is NaN. `history` keeps a row for each update.
    """
    gamma = checks.fraction("gamma", gamma)
    lam = checks.fraction("lam", lam)
    passes = checks.whole("passes", passes, 1)
    kind = temporal_difference.trace_kind(traces)
    shown = _log_of_history(log, history)
    with select(backend, threads) as chosen:
        earlier = learned_by(initial) if isinstance(initial, Result) else temporal_difference.before_learning(initial)
        learned, updates = temporal_difference.td(
            any_log(log), earlier, alpha, gamma, lam, kind, passes, history, chosen
        )
    by_state = learned.by_state
    unknown = learned.hidden[np.isnan(learned.values[learned.hidden])]
    return Estimate(
        "td",
        gamma,
        by_state.states,
        learned.values,
        by_state.visits,
        np.zeros(len(learned.values)),
        history=None if shown is None else td_history(shown, gamma, passes, updates),
        _learned=learned,
        _source=by_state,
        _reasons=unobserved(unknown),
    )
