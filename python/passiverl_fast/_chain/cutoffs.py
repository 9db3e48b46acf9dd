"""From counts to a chain, by the rules for cut-off episodes in `docs/logs.md`."""

from __future__ import annotations

import numpy as np

from .._errors import InputError, Unproven
from .._kernels import Backend, building
from .._kernels.arrays import Flags, Table, next_states, owners
from .._log.counts import Counts
from .._model.tables import merge_outcomes
from .chain import Chain
from .open_steps import OpenSteps


def shared_out(counts: Counts, backend: Backend) -> tuple[Table, OpenSteps | None]:
    """The counts once open steps have passed their weight on, outcome for outcome."""
    if not counts.by_state.has_open_steps:
        return counts.table, None
    open_steps = OpenSteps(counts, backend)
    return open_steps.table, open_steps


def _known_states(table: Table, gamma: float, backend: Backend) -> Flags:
    """Those with a step that ends or has a next state and, without a discount, with a way to an end."""
    state, is_open = table.outcome_states(), table.target == table.n_states
    known: Flags = building.histogram(state[~is_open], table.n_states) > 0
    if gamma == 1:
        staying = table._replace(target=np.where(is_open, state, table.target))
        known &= backend.kernels.can_end(staying, None, backend.threads)
    return known


def fit(counts: Counts, gamma: float, backend: Backend, *, optimising: bool = False) -> Chain:
    """When `optimising`, an action that only leads to the unknown is left out."""
    by_state, rewards = counts.by_state, counts.table.reward
    if not np.isfinite(rewards).all():
        raise Unproven("the sums of the rewards overflow float64; scale the rewards down")
    if gamma == 1 and counts.table.target.min(initial=0) >= 0:
        raise InputError(
            "no episode finishes, so at gamma=1 no state has a value; use a {gamma} below 1,"
            " or say which episodes finished"
        )
    table, open_steps = shared_out(counts, backend)
    if open_steps is not None:
        table = table.keeping(table.weight > 0)
    if counts.duration is not None:
        table, _ = merge_outcomes(table)
    if by_state.all_finished:  # every state that is left has a way to an end
        return Chain(counts.states, table, gamma, backend, np.setdiff1d(by_state.unobserved, by_state.terminal, True))

    known, state = _known_states(table, gamma, backend), table.outcome_states()
    unknown = np.setdiff1d(np.flatnonzero(~known), by_state.terminal, True)
    lost = (table.target >= 0) & ~np.append(known, False)[next_states(table.target)]
    keep = known[state]
    if optimising and lost.any():
        keep &= (table.pair_sums(~lost) > 0)[owners(table.first_outcome)]
    table = table._replace(target=np.where(lost, state, table.target)).keeping(keep)
    return Chain(counts.states, table, gamma, backend, unknown, lost[keep] if lost[keep].any() else None, open_steps)
