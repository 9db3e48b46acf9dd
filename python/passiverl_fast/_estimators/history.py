"""The working of the textbook's estimators, as a row for each step."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .._kernels import Backend
from .._kernels.arrays import Array, Floats, Steps, next_states, offsets_of, owners
from .._labels.columns import frame_of, label_columns
from .._log.data import LogData, in_turn
from .completion import Completion
from .direct import NO_STOPS, NO_TAILS, Direct

if TYPE_CHECKING:
    import polars as pl

TD_COLUMNS = ("alpha", "before", "target", "after")
TAKEN = ("episode", "reward", "reward_to_go", "mean", *TD_COLUMNS)


def _visits(log: LogData, steps: Steps, episode: Array, rows: Array) -> pl.DataFrame:
    return frame_of(
        {"episode": episode[rows].astype(np.int64)}, label_columns("state", log.labels, steps.state[rows], taken=TAKEN)
    )


def td_history(log: LogData, gamma: float, passes: int, updates: Floats) -> pl.DataFrame:
    steps = log.conventions.discounted(in_turn(log.steps, "td"), gamma)
    number = np.repeat(np.arange(len(log.steps.last)), 1 if log.steps.copies is None else log.steps.copies)
    target = steps.targets()
    rows = np.tile(np.flatnonzero(target != steps.n_states), passes)
    return frame_of(
        _visits(log, steps, steps.for_each_step(number), rows).get_columns(),
        {"reward": steps.reward[rows]},
        label_columns("next_state", log.labels, next_states(target[rows]), taken=TAKEN),
        dict(zip(TD_COLUMNS, updates.reshape(-1, len(TD_COLUMNS)).T, strict=True)),
    )


def direct_history(log: LogData, gamma: float, direct: Direct, backend: Backend) -> pl.DataFrame:
    """`mean` is that of the state's returns so far. Cut-off returns are completed, as in the estimate."""
    steps = log.conventions.discounted(log.steps, gamma)
    kernels = backend.kernels
    tails = (NO_STOPS, NO_TAILS)
    if direct.adp is not None:
        completion = Completion(direct.adp, steps)
        tails = completion.stop, completion.reward_to_come()
    returns, _, _ = kernels.returns(steps, *tails, log.conventions.gamma_of_a_step(gamma), backend.threads)
    rows = (
        np.flatnonzero(kernels.first_visits(steps, backend.threads)) if direct.first_visit else np.arange(len(returns))
    )
    weight = np.ones(len(returns)) if (weights := steps.step_weights()) is None else weights
    by_state = rows[np.argsort(steps.state[rows], kind="stable")]
    first = offsets_of(np.bincount(steps.state[rows]))
    total, counted = (
        kernels.running_sums(first, each[by_state], False, backend.threads) for each in (returns * weight, weight)
    )
    mean = np.empty(len(returns))
    mean[by_state] = total / counted
    return _visits(log, steps, owners(steps.offsets), rows).with_columns(reward_to_go=returns[rows], mean=mean[rows])
