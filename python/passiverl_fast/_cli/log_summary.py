"""What was read, and what the estimates can and cannot tell."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._api.episodes import Episodes, data_of
from .._api.logs import any_log
from .._chain.reasons import Reason
from .._checks import show
from .._estimators.importance import FEWEST_EFFECTIVE_EPISODES
from .._inference.comparison import FEWEST_EPISODES, MAX_EXTRAPOLATED_FOR_INTERVAL
from .._kernels import select
from .._kernels.arrays import Array, Flags
from .._labels.labels import Labels
from .._log.roles import LogSchema
from .._log.times import Elapsed
from .._present.tables import counted, some_states
from .errors import as_flag


def what_was_read(log: Any, schema: LogSchema, path: str | None) -> Iterator[str]:
    """`log` is in memory or scanned."""
    n_rows = (data_of(log).n_rows if isinstance(log, Episodes) else 0) or log.n_steps
    zeros = ", or with a count or weight of 0," if schema.columns["count"] or schema.columns["weight"] else ""
    ignored = f"; {n_rows - log.n_steps:,} after an ending{zeros} ignored" if n_rows > log.n_steps else ""
    episodes = counted(len(log), "episode")
    if schema.columns["count"]:
        with select() as backend:
            episodes += f" that stand for {any_log(log).count_states(backend).n_episodes:,}"
    sizes = f"{episodes}, {counted(len(log.states), 'state')}"
    yield f"Read {counted(n_rows, 'step' if path else 'row')}: {sizes}{ignored}."
    used = {
        role: ",".join(schema.columns[role])
        for role in ("episode", "state", "action", "next_state", "order", "time", "count", "weight", "by")
    }
    used["time"] = f"{schema.timing.time:g} a row" if isinstance(schema.timing.time, float) else used["time"]
    if path:
        used = {"path": path}
    used["reward"] = _reward(schema.reward)
    yield "Roles: " + "; ".join(f"{role.replace('_', ' ')} = {text}" for role, text in used.items() if text) + "."
    cut_off = len(log) - log.n_finished
    yield f"Finished: {log.n_finished:,} ({' or '.join(_why_finished(schema))}). Cut off: {cut_off:,}."


def _reward(reward: object) -> str:
    if isinstance(reward, Elapsed):
        return f"time elapsed in {reward.column}"
    if isinstance(reward, Mapping):
        return "by state"
    return f"{reward:g} a row" if isinstance(reward, float) else str(reward)


def _why_finished(schema: LogSchema) -> Iterator[str]:
    if flags := schema.columns["terminated"]:
        yield f"flagged in {show(flags[0])}"
    elif flags := schema.columns["truncated"]:
        yield f"not flagged in {show(flags[0])}" if schema.columns["episode"] else "no --episode, and no --terminated"
    elif isinstance(schema.finished, str):
        yield f"--finished {schema.finished}"
    elif schema.finished:
        yield f"ended in {', '.join(map(show, schema.finished))}"
    if schema.stop_at:
        yield f"reached {', '.join(map(show, schema.stop_at))}"


class Findings(NamedTuple):
    reasons: dict[str, Sequence[Reason]]  # for the unknown values of each column
    start: tuple[float, float, float]  # the direct start value, and its limits
    is_tested: Flags
    is_ending: Flags


def _why_unknown(states: Labels, columns: Mapping[str, Array], findings: Findings) -> Iterator[str]:
    """A state is called unknown only if no column has a value for it."""
    has_none = np.logical_and.reduce([np.isnan(columns[name]) for name in findings.reasons])
    for reason in findings.reasons["adp"]:
        if len(codes := reason.states[has_none[reason.states]]):
            yield f"Unknown: {some_states(states, codes)}, as {reason.spelled(as_flag)}"
    for name, why in findings.reasons.items():
        for reason in why:
            if len(codes := reason.states[~has_none[reason.states]]):
                yield f"No {name} value: {some_states(states, codes)}, as {reason.spelled(as_flag)}"


def _why_no_interval(states: Labels, columns: Mapping[str, Array]) -> Iterator[str]:
    no_adp = np.isnan(columns["adp_low"]) & ~np.isnan(columns["adp"]) & ~columns["disagree"]
    lacks = no_adp | (np.isnan(columns["direct_low"]) & ~np.isnan(columns["direct"]))
    is_rare = columns["episodes"] < FEWEST_EPISODES
    is_extrapolated = ~is_rare & (columns["extrapolated"] > MAX_EXTRAPOLATED_FOR_INTERVAL)
    is_thin = ~is_rare & ~is_extrapolated & (columns.get("effective_episodes", np.inf) < FEWEST_EFFECTIVE_EPISODES)
    for marked, why in (
        (is_thin, f"with fewer than {FEWEST_EFFECTIVE_EPISODES} effective episodes"),
        (is_rare, f"seen in fewer than {FEWEST_EPISODES} episodes"),
        (is_extrapolated, f"over {MAX_EXTRAPOLATED_FOR_INTERVAL:.0%} extrapolated"),
        (~is_rare & ~is_extrapolated & ~is_thin, "whose returns hardly vary or are cut off"),
    ):
        if (lacks & marked).any():
            yield f"No interval: {some_states(states, np.flatnonzero(lacks & marked))}, {why}."


def what_was_found(states: Labels, columns: Mapping[str, Array], findings: Findings) -> Iterator[str]:
    value, low, high = findings.start
    if not np.isnan(value):
        yield f"Start value, direct: {value:.4g}" + ("." if np.isnan(low) else f" ({low:.4g} to {high:.4g}).")
    yield from _why_unknown(states, columns, findings)
    yield from _why_no_interval(states, columns)
    if columns["disagree"].any():
        yield (
            f"* Direct and ADP disagree in {some_states(states, np.flatnonzero(columns['disagree']))}:"
            " the state does not hold all that matters, so prefer the direct values."
        )
    elif findings.is_tested.any():
        yield f"Direct and ADP disagree in no state by more than chance, of {int(findings.is_tested.sum()):,} tested."
    else:
        yield "No state has enough episodes with a value to test direct against ADP."
