"""What --policy names."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .. import MDP
from .._api.mdp import model_of
from .._labels.columns import label_columns, read_labels
from .._labels.encoding import encode
from .._labels.labels import Label, Labels
from .._log.counts import Counts
from .models import POLICY_WORDS, matching

if TYPE_CHECKING:
    from .._io import Kind, TableReader


def policy_name(policy: str) -> str:
    return f"the {policy} policy" if policy in POLICY_WORDS else f"the policy in {policy}"


def given_policy(policy: str, mdp: MDP) -> str | dict[Label, dict[Label, float]]:
    return policy if policy == "uniform" else _read_table(policy, mdp.states, model_of(mdp).actions, strict=True)


def policy_for_log(policy: str, counts: Counts) -> str | dict[Label, dict[Label, float]]:
    """States that the log lacks are passed over, and a table without the group's column holds for every group."""
    if policy == "uniform":
        return policy
    states = counts.states
    if counts.conventions.has_groups and not _open(policy).find(states.names[0]):
        states = Labels(np.asarray(encode("state", counts.conventions.without_group(states)).labels), states.names[1:])
    return _read_table(policy, states, counts.actions, strict=False)


def _open(source: str) -> TableReader:
    from .._io import Sought, open_table

    return open_table(source, Sought(["action"]))


def _read_table(source: str, states: Labels, actions: Labels, *, strict: bool) -> dict[Label, dict[Label, float]]:
    """The state's columns are named as `solve` and `improve` write them. A row without an action is passed over."""
    table = _open(source)
    parts = [table.require(column.name) for column in label_columns("state", states, taken=["value", "action"])]
    action = table.require("action")
    chances = list(filter(None, [table.find("probability")]))
    wanted: dict[str, Kind] = {**dict.fromkeys(chances, "number"), **dict.fromkeys([*parts, action], "label")}
    batch = table.read(wanted)
    batch = batch.take(np.flatnonzero(read_labels(batch, [action], allow_missing=True).codes >= 0))

    def column(names: list[str], labels: Labels, role: str) -> list[Label]:
        read = read_labels(batch, names)
        found = matching(labels, list(read.labels), source, role, strict=strict)
        return [found[code] for code in read.codes.tolist()]

    policy: dict[Label, dict[Label, float]] = {}
    if len(batch):
        weights = batch.numbers(chances[0]) if chances else np.ones(len(batch))
        rows = zip(column(parts, states, "state"), column([action], actions, "action"), weights, strict=True)
        for state, taken, chance in rows:
            mix = policy.setdefault(state, {})
            mix[taken] = mix.get(taken, 0.0) + chance
    return policy
