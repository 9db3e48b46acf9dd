"""Direct utility estimation: a state's value is the mean reward-to-go of its visits."""

from __future__ import annotations

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from .._data.cutoffs import masked
from .._data.episodes import Episodes
from .._data.log import Log
from .._data.results import Estimate
from .._foundations import checks
from .._kernels import Backend, BackendName, select
from .._kernels.arrays import Codes, Counts, Floats, Steps
from .adp import Fit, check_log, fit_log
from .solving import Unproven, reported_shares


class Completion:
    """A cut-off return stops at its last step from a known state, and is completed with what ADP expects after it."""

    def __init__(self, fit: Fit, steps: Steps) -> None:
        self.fit, self.steps = fit, steps
        self.stop: Counts = steps.offsets[1:]
        if np.diff(fit.model._counts.first_pair)[fit.solvable.unknown].any():
            # No known state can follow an unknown one, so the known steps come first.
            known_steps = np.add.reduceat(~fit.is_unknown[steps.state], steps.offsets[:-1], dtype=np.int64)
            self.stop = steps.offsets[:-1] + known_steps
        self.episodes = np.flatnonzero((steps.last >= 0) & (self.stop > steps.offsets[:-1]))
        self.rows = self.stop[self.episodes] - 1
        is_whole = self.rows + 1 == steps.offsets[self.episodes + 1]
        self.state: Codes = steps.state[self.rows]
        self.target: Codes = np.where(is_whole, steps.last[self.episodes], steps.state[self.rows + ~is_whole])

    @cached_property
    def handed_over(self) -> tuple[Counts, Counts]:
        """Which of the cut-off episodes stop at an open step that has heirs, and those steps' cells."""
        handover, which = self.fit.model._handover, np.flatnonzero(self.target == self.steps.n_states)
        if handover is None:
            return which, which
        rows = self.rows[which]
        cells = handover.cells_of(
            self.state[which], self.steps.actions(rows), self.target[which], self.steps.reward[rows]
        )
        has_heirs = handover.hands_over[cells]
        return which[has_heirs], cells[has_heirs]

    def reward_to_come(self) -> Floats:
        """After each cut-off episode, with the rest of an open wait."""
        fit, (which, cells) = self.fit, self.handed_over
        tails = fit.ahead(self.state, self.target, fit.values)
        tails[which] = fit.worth_of_heirs[cells] - fit.model._has_waits * self.steps.reward[self.rows[which]]
        return tails

    def share_to_come(self, shares: Floats) -> Floats:
        """The discounted chance of a step into the unknown, from the last step of each cut-off episode on."""
        which, cells = self.handed_over
        tails = self.fit.ahead(self.state, self.target, shares, if_lost=1.0)
        tails[which] = self.fit.share_of_heirs[cells]
        return tails

    def for_all_episodes(self, tails: Floats) -> Floats:
        padded = np.zeros(len(self.stop))
        padded[self.episodes] = tails
        return padded


class Sums(NamedTuple):
    returns: Floats
    shares: Floats
    episodes: Counts


def _sum_returns(fit: Fit | None, gamma: float, first_visit: bool, backend: Backend, steps: Steps) -> Sums:
    add_up, threads, nothing = backend.kernels.sum_returns, backend.threads, np.zeros(0)
    if fit is None:
        returns, episodes = add_up(steps, np.zeros(0, np.int64), nothing, gamma, first_visit, threads)
        return Sums(returns, nothing, episodes)
    completion = Completion(fit, steps)
    tails = completion.for_all_episodes(completion.reward_to_come())
    returns, episodes = add_up(steps, completion.stop, tails, gamma, first_visit, threads)
    if fit.shares is None:
        return Sums(returns, nothing, episodes)
    unpaid = steps._replace(reward=np.zeros(len(steps.reward)))
    tails = completion.for_all_episodes(completion.share_to_come(fit.shares))
    return Sums(returns, add_up(unpaid, completion.stop, tails, gamma, first_visit, threads)[0], episodes)


def _add(a: Sums, b: Sums) -> Sums:
    return Sums(*map(np.add, a, b))


def mean_returns(log: Log, fit: Fit | None, gamma: float, first_visit: bool, chosen: Backend) -> Estimate:
    """`fit` may be None if all episodes finished."""
    census = log._census(chosen)
    sums = log._fold(chosen, partial(_sum_returns, fit, gamma, first_visit, chosen), _add)
    counted = sums.episodes if first_visit else census.visits
    if not np.isfinite(sums.returns).all():
        raise Unproven("the sums of the returns overflow float64; scale the rewards down")
    with np.errstate(invalid="ignore"):
        values = np.divide(sums.returns, counted, out=sums.returns)
        shares = sums.shares / counted if len(sums.shares) else None
    values[census.final] = 0.0
    if fit is None:
        extrapolated = np.zeros(len(values))
        extrapolated[census.silent], extrapolated[census.final] = 1.0, 0.0
    else:
        shares = None if shares is None else np.nan_to_num(shares)
        values, extrapolated = masked(values, fit.solvable.unknown, shares), reported_shares(shares, fit.solvable)
    return Estimate(
        "direct_utility", gamma, census.states, values, census.visits, extrapolated, first_visit=first_visit
    )


def direct_utility(
    log: Episodes | Log,
    *,
    gamma: float = 1.0,
    first_visit: bool = False,
    backend: BackendName = "native",
    threads: int | None = None,
) -> Estimate:
    """The mean reward-to-go of each state's visits, or of its first visit in each episode.

    Cut-off returns are completed with what `adp` expects after them.
    """
    chosen, gamma = select(backend, threads), checks.fraction("gamma", gamma)
    if not isinstance(first_visit, bool | np.bool_):
        raise TypeError(f"first_visit must be True or False, not {checks.show(first_visit)}")
    fit = None if check_log(log)._census(chosen).all_finished else fit_log(log, gamma, None, chosen)
    return mean_returns(log, fit, gamma, bool(first_visit), chosen)
