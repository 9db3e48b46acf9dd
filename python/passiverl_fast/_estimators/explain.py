"""Where a start value comes from."""

from __future__ import annotations

import numpy as np

from .._chain.chain import MAX_EXTRAPOLATED, Chain
from .._chain.cutoffs import fit
from .._chain.occupancy import expected_visits, moves_of, visits_from_itself
from .._kernels.arrays import Floats, Integers, next_states, reciprocal, scattered, sums
from .adp import Adp
from .starts import start_shares


def _visits_and_arrivals(chain: Chain, start: Floats, states: Integers) -> tuple[Floats, Floats]:
    """Both discounted. The chance of ever arriving is found only for `states`."""
    moves = moves_of(chain.table, chain.step_gamma)
    visits = expected_visits(moves, np.append(start, np.zeros(chain.table.n_states - len(start))))
    returns = visits_from_itself(chain.table, moves, chain.step_gamma, states, chain.backend)
    return visits, scattered(np.minimum(visits[states] / returns, 1), states, len(start), np.nan)


def explain(adp: Adp, starts: Floats, states: Integers) -> dict[str, Floats]:
    """Where over a tenth rests on what the log does not show, all is NaN."""
    chain = adp.chain
    counts = adp.counts
    n = len(starts)
    columns = {name: np.full(n, np.nan) for name in ("reached", "expected_visits", "contribution", "removal")}
    if (start := start_shares(adp.reported.values, starts)) is None:
        return columns
    visits, arrives = _visits_and_arrivals(chain, start, states)
    table = chain.table
    earned = visits * table.state_sums(table.weight * table.reward) * reciprocal(table.state_sums(table.weight))
    owner = np.arange(n) if chain.windows is None else np.append(np.arange(n), chain.windows.owner)
    columns["contribution"] = sums(owner, earned, n)
    if total := earned.sum():
        columns["removal"] = arrives * adp.values[:n] / total

    if chain.gamma < 1:
        if not counts.by_state.last_steps.any():
            return columns
        chain = fit(counts, 1.0, chain.backend)
        extrapolated = chain.report(
            np.zeros(n), chain.doubts(chain.behaviour, np.zeros(chain.table.n_states))
        ).extrapolated
        if start @ extrapolated > MAX_EXTRAPOLATED:
            return columns
        visits, arrives = _visits_and_arrivals(chain, start, states)
    # A state that only ends episodes has no step of its own, so it is visited as often as it is entered.
    table, terminal = chain.table, counts.by_state.terminal
    flow = table.weight * (visits * reciprocal(table.state_sums(table.weight)))[table.outcome_states()]
    visits[terminal] = sums(next_states(table.target), flow, n)[terminal]
    arrives[terminal] += visits[terminal]
    is_unknown = chain.is_unknown[:-1]
    columns["reached"], columns["expected_visits"] = (np.where(is_unknown, np.nan, x) for x in (arrives, visits[:n]))
    columns["removal"][adp.chain.unknown] = np.nan
    return columns
