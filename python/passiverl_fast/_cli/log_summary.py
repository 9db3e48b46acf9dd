"""What was read, and what the estimates can and cannot tell."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from .._api.episodes import Episodes, data_of
from .._checks import show
from .._inference.comparison import FEWEST_EPISODES, MAX_EXTRAPOLATED_FOR_INTERVAL
from .._kernels.arrays import Array
from .._labels.labels import Labels
from .._log.roles import LogSchema
from .._log.times import Elapsed
from .text import counted


def what_was_read(log: Any, schema: LogSchema) -> Iterator[str]:
    """`log` is in memory or scanned."""
    n_rows = (data_of(log).n_rows if isinstance(log, Episodes) else 0) or log.n_steps
    ignored = f"; {n_rows - log.n_steps:,} after --stop-at ignored" if n_rows > log.n_steps else ""
    sizes = f"{counted(len(log), 'episode')}, {counted(len(log.states), 'state')}"
    yield f"Read {counted(n_rows, 'row')}: {sizes}{ignored}."
    used = {role: ",".join(schema.columns[role]) for role in ("episode", "state", "action", "next_state", "order")}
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


def what_was_found(states: Labels, columns: Mapping[str, Array], gamma: float) -> Iterator[str]:
    def some(marked: Array) -> str:
        codes = np.flatnonzero(marked)
        more = ", ..." if len(codes) > 3 else ""
        return f"{counted(len(codes), 'state')} ({states.listing(codes[:3])}{more})"

    no_adp, no_direct = np.isnan(columns["adp"]), np.isnan(columns["direct"])
    is_unknown = no_adp & (columns["extrapolated"] == 1)
    missing = "no way from there to an end" if gamma == 1 else "no step from there with an ending or a next state"
    reasons = {
        f"Unknown: {{}}, as the log shows {missing}.": is_unknown,
        "Unknown: {}, as over a tenth of the value lies beyond what the log shows.": no_adp & ~is_unknown,
        "No direct value: {}, as too much of the returns is cut off or missing.": no_direct & ~no_adp,
        "No td value: {}, as no step from there has an ending or a next state.": (
            np.isnan(columns.get("td", 0.0)) & ~no_adp
        ),
    }
    if "disagree" in columns:
        no_interval = (np.isnan(columns["adp_low"]) & ~no_adp) | (np.isnan(columns["direct_low"]) & ~no_direct)
        is_rare = columns["episodes"] < FEWEST_EPISODES
        is_extrapolated = ~is_rare & (columns["extrapolated"] > MAX_EXTRAPOLATED_FOR_INTERVAL)
        reasons |= {
            f"No interval: {{}}, seen in fewer than {FEWEST_EPISODES} episodes.": no_interval & is_rare,
            f"No interval: {{}}, over {MAX_EXTRAPOLATED_FOR_INTERVAL:.0%} extrapolated.": no_interval & is_extrapolated,
            "No interval: {}, whose returns hardly vary or are cut off.": no_interval & ~is_rare & ~is_extrapolated,
        }
    yield from (reason.format(some(marked)) for reason, marked in reasons.items() if marked.any())

    if "disagree" not in columns:
        yield "With --stream there are no intervals, and no test of direct against ADP."
    elif columns["disagree"].any():
        yield (
            f"* Direct and ADP disagree in {some(columns['disagree'])}:"
            " the state does not hold all that matters, so prefer the direct values."
        )
    elif (is_rare | no_adp | no_direct).all():
        yield "No state has enough episodes with a value to test direct against ADP."
    else:
        yield "Direct and ADP disagree in no state by more than chance."
