"""From values to decisions: what to change, where the value comes from, and what open episodes have to come."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _checks as checks
from .._errors import InputError
from .._estimators import explain as explaining
from .._estimators import improve as improving
from .._estimators import predict as predicting
from .._estimators.adp import Adp
from .._kernels import BackendName, select
from .._kernels.arrays import owners
from .._kernels.blas import blas_threads
from .._labels.columns import frame_of, label_columns
from .._labels.encoding import encode_set
from .._labels.labels import NO_ACTIONS, Label
from .._model.assembly import start_chances
from .._model.policy import Policy
from .episodes import Episodes
from .logs import Scan, any_log, in_memory

if TYPE_CHECKING:
    import polars as pl

MOST_EXPLAINED = 1000


@dataclass(frozen=True, eq=False)
class Improvement:
    """`gain` is the rise in the start value over the recorded behaviour, with its 95% limits; or all are 0."""

    policy: Policy
    gain: float
    gain_low: float
    gain_high: float

    def to_frame(self) -> pl.DataFrame:
        """A row for each state and action that has a chance, which --policy reads."""
        policy, (first, pair, chance) = self.policy, self.policy.choices
        return frame_of(
            label_columns("state", policy.states, owners(first), taken=["action", "probability"]),
            label_columns("action", policy.actions, policy.action_of_pair[pair]),
            {"probability": chance},
        )

    def summary(self) -> str:
        if not self.gain:
            return "The log shows no gain over the recorded behaviour, so the policy is that behaviour."
        return f"The policy raises the start value by {self.gain:.4g} ({self.gain_low:.4g} to {self.gain_high:.4g})."

    def __repr__(self) -> str:
        return f"<improve over {len(self.policy):,} states: {self.summary()}>"


def improve(
    log: Episodes, *, gamma: float = 1.0, seed: int = 0, backend: BackendName = "native", threads: int | None = None
) -> Improvement:
    """A policy that departs from the recorded behaviour only where the log supports it.

    Its gain is cross-validated over episodes, which `seed` splits. It assumes that the state holds all that the
    recorded choices depended on.
    """
    data = in_memory(log, "improve")
    gamma = checks.fraction("gamma", gamma)
    if data.actions == NO_ACTIONS:
        raise InputError("this log has no actions to choose among; name their column with {action}")
    with select(backend, threads) as chosen, blas_threads(1):
        table, choices, *gains = improving.improve(data, gamma, checks.seed_of(seed), chosen)
    return Improvement(Policy(data.labels, data.actions, table.action, choices), *gains)


def explain(
    log: Episodes | Scan,
    *,
    gamma: float = 1.0,
    start: Any = None,
    states: Iterable[Label] | None = None,
    backend: BackendName = "native",
    threads: int | None = None,
) -> pl.DataFrame:
    """A row for each state, with its part in ADP's start value.

    `reached` is the chance that an episode gets there, and `expected_visits` how often it does. `contribution` is the
    reward collected there, which sums to the start value. `removal` is the share of the start value that would be
    lost if arriving there ended the episode with nothing. Only the last two are discounted. `reached` and `removal`
    are for `states`: by default all, or the 1,000 most visited.
    """
    source = any_log(log)
    gamma = checks.fraction("gamma", gamma)
    with select(backend, threads) as chosen, blas_threads(chosen.threads):
        adp = Adp.of(source, gamma, None, None, chosen)
        by_state = adp.counts.by_state
        if states is None:
            codes = np.argsort(-(by_state.visits + by_state.endings), kind="stable")[:MOST_EXPLAINED]
        else:
            codes = np.array([by_state.states.code(state) for state in encode_set("states", states).labels], np.int64)
        starts = by_state.starts if start is None else start_chances(start, by_state.states)
        columns = explaining.explain(adp, starts, codes)
    return frame_of(label_columns("state", by_state.states, taken=columns), columns)


def predict(
    log: Episodes, *, gamma: float = 1.0, backend: BackendName = "native", threads: int | None = None
) -> pl.DataFrame:
    """A row for each open episode: its id and state, how long it has `waited`, and the `value` still to come."""
    data = in_memory(log, "predict")
    gamma = checks.fraction("gamma", gamma)
    with select(backend, threads) as chosen:
        state, waited, value = predicting.predict(Adp.of(data, gamma, None, None, chosen), data.steps)
    ids = data.ids_of_open()
    taken = ["waited", "value", *ids]
    states = label_columns("state", data.labels, state, taken=taken)
    reserved = {"waited", "value", *(column.name for column in states)}
    ids = {f"episode_{name}" if name in reserved else name: column for name, column in ids.items()}
    return frame_of([column.alias(name) for name, column in ids.items()], states, {"waited": waited, "value": value})
