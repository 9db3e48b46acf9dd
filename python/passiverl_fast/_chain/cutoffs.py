"""From counts to a chain, by the rules for cut-off episodes in `docs/logs.md`."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .._errors import InputError, Unproven
from .._kernels import Backend
from .._kernels.arrays import Flags, Table, owners
from .._log.counts import Counts
from .chain import Chain
from .open_steps import OpenSteps
from .windows import Windows, find_windows


def shared_out(counts: Counts, backend: Backend) -> tuple[Table, OpenSteps | None]:
    """The counts once open steps have passed their weight on, outcome for outcome."""
    if not counts.by_state.has_open_steps:
        return counts.table, None
    open_steps = OpenSteps(counts, backend)
    return open_steps.table, open_steps


def _known_states(counts: Counts, is_bounded: bool, backend: Backend) -> Flags:
    """Those with a step that ends or has a next state, and with a way to an end.

    Where a discount or a horizon bounds the total, any step that takes time will do for an end.
    """
    table = counts.table
    state = table.outcome_states()
    is_open = table.target == table.n_states
    known: Flags = counts.by_state.closed_steps > 0
    if is_bounded and counts.duration is None:
        return known
    target = np.where(is_open, state, table.target)
    if is_bounded and counts.duration is not None:
        target[(counts.duration > 0) & known[state]] = -1
    return known & backend.kernels.can_end(table._replace(target=target), None, backend.threads)


def _with_tails(chain: Chain, windows: Windows, counts: Counts) -> Chain:
    assert counts.duration is not None and chain.lost is not None
    table = chain.outcomes
    tails = windows.outcomes
    state = chain.outcomes.outcome_states()
    is_open = counts.table.target == table.n_states
    is_past = windows.is_past(state, is_open, counts.duration)
    is_lost = chain.is_lost(tails.target)
    outcomes = Table(
        np.append(table.first_pair, table.first_pair[-1] + tails.first_pair[1:]),
        np.append(table.action, tails.action),
        np.append(table.first_outcome, table.first_outcome[-1] + tails.first_outcome[1:]),
        np.append(
            np.where(is_past, windows.tail[state], table.target),
            np.where(is_lost, windows.owner[tails.outcome_states()], tails.target),
        ),
        np.append(table.weight, tails.weight),
        np.append(table.reward, tails.reward),
    )
    duration = np.append(np.minimum(counts.duration, windows.length[state]), windows.duration)
    lost = np.append(np.where(is_past, is_open, chain.lost), is_lost).astype(np.float64)
    return replace(chain, outcomes=outcomes, duration=duration, lost=lost, windows=windows)


def fit(
    counts: Counts,
    gamma: float,
    backend: Backend,
    *,
    has_horizon: bool = False,
    tails: bool = True,
    optimising: bool = False,
) -> Chain:
    """Without `tails`, a wait that outlasts all others is a step into the unknown like any other.

    When `optimising`, an action that only leads to the unknown is left out.
    """
    by_state = counts.by_state
    is_bounded = gamma < 1 or has_horizon
    if not np.isfinite(counts.table.reward).all():
        raise Unproven("the sums of the rewards overflow float64; scale the rewards down")
    if not is_bounded and counts.table.target.min(initial=0) >= 0:
        raise InputError(
            "no episode finishes, so at gamma=1 no state has a value; give a {horizon}, use a {gamma} below 1,"
            " or say which episodes finished"
        )
    table, open_steps = shared_out(counts, backend)
    unobserved = np.setdiff1d(by_state.unobserved, by_state.terminal, True)
    chain = Chain(counts.states, table, gamma, backend, unobserved, counts.conventions, counts.duration)
    if by_state.all_finished and counts.is_untried is None:  # every state that is left has a way to an end
        return chain

    known = _known_states(counts, is_bounded, backend)
    state = table.outcome_states()
    chain = replace(chain, unknown=np.setdiff1d(np.flatnonzero(~known), by_state.terminal, True))
    is_lost = chain.is_lost(table.target)
    weight = table.weight * known[state]
    if optimising and is_lost.any():
        weight *= (table.pair_sums(weight * ~is_lost) > 0)[owners(table.first_outcome)]
    lost = (is_lost if counts.is_untried is None else is_lost | counts.is_untried).astype(np.float64)
    if open_steps is not None and counts.conventions.silence_is_unclear:
        lost = np.maximum(lost, open_steps.share_unseen)
    staying = table._replace(target=np.where(is_lost, state, table.target), weight=weight)
    chain = replace(chain, outcomes=staying, has_empty_outcomes=True, lost=lost, open_steps=open_steps)
    if tails and open_steps is not None and counts.duration is not None:
        windows = find_windows(counts, open_steps.censoring, known, backend)
        chain = chain if windows is None else _with_tails(chain, windows, counts)
    assert chain.lost is not None
    return chain if (chain.lost * chain.outcomes.weight).any() else replace(chain, lost=None)
