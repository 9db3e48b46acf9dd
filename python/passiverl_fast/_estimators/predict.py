"""What each open episode has still to come."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._chain.chain import Doubts, report
from .._kernels.arrays import Codes, Floats, Steps, share_of
from .adp import Adp
from .completion import Completion


class Prediction(NamedTuple):
    """For each cut-off episode."""

    state: Codes
    waited: Floats
    value: Floats


def predict(adp: Adp, steps: Steps) -> Prediction:
    """From when watching stopped or, without a time, from the last row. A known next state is where the episode is."""
    chain = adp.chain
    episodes = np.flatnonzero(steps.last >= 0)
    rows = steps.offsets[episodes + 1] - 1
    following = steps.last[episodes]
    is_open = following == steps.n_states
    state = np.where(is_open, steps.state[rows], following)
    waited = np.zeros(len(rows)) if steps.duration is None else steps.duration[rows]
    if not is_open.any():
        return Prediction(state, waited, adp.reported.values[state])

    completion = Completion(adp, chain.conventions.discounted(steps, chain.gamma))
    since = chain.gamma**waited
    value = completion.reward_to_come()[episodes]
    extrapolated = None
    past_window = None
    if adp.doubts.extrapolated is not None:
        extrapolated = share_of(completion.extrapolated_to_come(trusting_silence=True)[episodes], since)
    if adp.doubts.past_window is not None:
        past_window = share_of(completion.past_window_to_come()[episodes], abs(value))
    is_unknown = chain.is_unknown[state] | (since < 1e-9)  # its reward would be lost in rounding
    value = report(
        value / np.maximum(since, 1e-9), Doubts(extrapolated, past_window), np.flatnonzero(is_unknown), len(rows)
    ).values
    return Prediction(state, waited, np.where(is_open, value, adp.reported.values[state]))
