"""What --policy names."""

from __future__ import annotations

import numpy as np

from .. import MDP
from .._api.mdp import model_of
from .._labels.columns import label_columns, read_labels
from .._labels.labels import Label
from .models import POLICY_WORDS, matching


def policy_name(policy: str) -> str:
    return f"the {policy} policy" if policy in POLICY_WORDS else f"the policy in {policy}"


def given_policy(policy: str, mdp: MDP) -> str | dict[Label, dict[Label, float]]:
    return policy if policy == "uniform" else _read_table(policy, mdp)


def _read_table(source: str, mdp: MDP) -> dict[Label, dict[Label, float]]:
    """The state's columns are named as `solve` writes them. A row without an action is passed over."""
    from .._io import Kind, Sought, open_table

    table = open_table(source, Sought(["action"]))
    states = [table.require(column.name) for column in label_columns("state", mdp.states, taken=["value", "action"])]
    action, chances = table.require("action"), list(filter(None, [table.find("probability")]))
    wanted: dict[str, Kind] = {**dict.fromkeys(chances, "number"), **dict.fromkeys([*states, action], "label")}
    batch = table.read(wanted)
    batch = batch.take(np.flatnonzero(read_labels(batch, [action], allow_missing=True).codes >= 0))

    def column(names: list[str], role: str) -> list[Label]:
        read = read_labels(batch, names)
        labels = matching(mdp.states if role == "state" else model_of(mdp).actions, list(read.labels), source, role)
        return [labels[code] for code in read.codes.tolist()]

    policy: dict[Label, dict[Label, float]] = {}
    if len(batch):
        weights = batch.numbers(chances[0]) if chances else np.ones(len(batch))
        for state, taken, chance in zip(column(states, "state"), column([action], "action"), weights, strict=True):
            mix = policy.setdefault(state, {})
            mix[taken] = mix.get(taken, 0.0) + chance
    return policy
