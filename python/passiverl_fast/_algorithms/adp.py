"""Adaptive dynamic programming: count the outcomes, then solve the model that the counts make."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._data.cutoffs import Solvable, masked
from .._data.episodes import Episodes
from .._data.estimated import EstimatedMDP
from .._data.log import Log
from .._data.policy import every_pair
from .._data.results import Estimate
from .._foundations import checks
from .._kernels import Backend, BackendName, select
from .._kernels.arrays import Choices, Codes, Counts, Flags, Floats
from .solving import Unproven, extrapolated_shares, reported_shares, solve


def check_log(log: object) -> Log:
    return checks.instance("log", log, Log, "Episodes or a scan")  # type: ignore[type-abstract]


@dataclass(frozen=True)
class Fit:
    """The recorded behaviour's values before any is masked. Unknown states hold 0."""

    model: EstimatedMDP
    solvable: Solvable
    behaviour: Choices | None
    gamma: float
    values: Floats
    error_bound: float
    shares: Floats | None

    @classmethod
    def of(
        cls, model: EstimatedMDP, gamma: float, tol: float | None, backend: Backend, all_finished: bool = False
    ) -> Fit:
        if not np.isfinite(model._counts.reward.sum()) and not np.isfinite(model._counts.reward).all():
            raise Unproven("the sums of the rewards overflow float64; scale the rewards down")
        solvable = model._solvable(gamma, backend, all_finished=all_finished)
        table = solvable.table
        behaviour = every_pair(table, table.pair_sums(table.weight)) if table.has_choice() else None
        values, _, bound = solve(table, behaviour, model.states, gamma, tol, backend)
        shares = extrapolated_shares(solvable, behaviour, model.states, gamma, backend)
        return cls(model, solvable, behaviour, gamma, values, bound, shares)

    @cached_property
    def is_unknown(self) -> Flags:
        """With one more entry, for a missing next state."""
        marks = np.zeros(len(self.values) + 1, bool)
        marks[self.solvable.unknown] = marks[-1] = True
        return marks

    def ahead(self, state: Codes, target: Codes, values: Floats, if_lost: float | None = None) -> Floats:
        """gamma times the value after each step. A step into the unknown stays in its state, or is worth `if_lost`."""
        lost = (target >= 0) & self.is_unknown[np.maximum(target, 0)]
        found = np.append(values, 0.0)[np.where(lost, state, np.maximum(target, -1))]
        if if_lost is not None:
            found[lost] = if_lost
        return np.asarray(self.gamma * found)

    def _over_heirs(self, values: Floats | None, if_lost: float | None, with_waits: bool) -> Floats:
        handover, counts = self.model._handover, self.model._counts
        if handover is None or values is None:
            return np.zeros(0)
        ahead = self.ahead(counts.outcome_states(), counts.target, values, if_lost)
        return handover.expected(ahead + with_waits * counts.reward)

    @cached_property
    def worth_of_heirs(self) -> Floats:
        """For each cell of open steps, the mean of what follows its heirs, their waits included."""
        return self._over_heirs(self.values, None, self.model._has_waits)

    @cached_property
    def share_of_heirs(self) -> Floats:
        return self._over_heirs(self.shares, 1.0, False)

    def estimate(self, visits: Counts) -> Estimate:
        values, shares = (
            masked(self.values, self.solvable.unknown, self.shares),
            reported_shares(self.shares, self.solvable),
        )
        return Estimate("adp", self.gamma, self.model.states, values, visits, shares, self.error_bound)


def fit_log(log: Log, gamma: float, tol: float | None, backend: Backend) -> Fit:
    return Fit.of(log._count(backend, need_actions=False), gamma, tol, backend, log._census(backend).all_finished)


def estimate_model(log: Episodes | Log, *, backend: BackendName = "native", threads: int | None = None) -> EstimatedMDP:
    """The model that a log's counts make: P(s' | s, a) = N(s, a, s') / N(s, a), with mean rewards."""
    return check_log(log)._count(select(backend, threads))


def adp(
    log: Episodes | Log | EstimatedMDP,
    *,
    gamma: float = 1.0,
    tol: float | None = None,
    backend: BackendName = "native",
    threads: int | None = None,
) -> Estimate:
    """The values of the recorded behaviour in the estimated model (Russell and Norvig, passive ADP).

    It makes the most of a log, provided that the state holds all that matters; `compare` tests that.
    """
    chosen, gamma = select(backend, threads), checks.fraction("gamma", gamma)
    tol = None if tol is None else checks.positive("tol", tol)
    if isinstance(log, EstimatedMDP):
        return Fit.of(log, gamma, tol, chosen).estimate(log._visits())
    checks.instance("log", log, Log, "Episodes, a scan or an estimated model; evaluate takes a known model")  # type: ignore[type-abstract]
    return fit_log(log, gamma, tol, chosen).estimate(log._census(chosen).visits)
