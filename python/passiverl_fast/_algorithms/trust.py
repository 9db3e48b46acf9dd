"""How far an estimate can be trusted."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .._data.episodes import Episodes
from .._data.log import Log
from .._data.results import Estimate, Result
from .._foundations import checks
from .._foundations.columns import frame_of, label_columns
from .._kernels import BackendName, select
from .._kernels.arrays import Flags, Floats
from .direct import mean_returns
from .influence import Influences

if TYPE_CHECKING:
    import polars as pl

FEWEST_EPISODES = 10
MAX_EXTRAPOLATED = 0.01
FALSE_ALARM_RATE = 0.005


def _in_memory(log: object, name: str) -> Episodes:
    if isinstance(log, Log) and not isinstance(log, Episodes):
        raise ValueError(
            f"{name} needs every row at once, which a scan cannot give; load the log with Episodes.from_table"
        )
    return checks.instance("log", log, Episodes, "Episodes")


class Moments:
    """Sums of powers of the groups' influences on each state's estimate, in units that keep them in range."""

    def __init__(self, influences: Influences) -> None:
        self.influences = influences
        self.unit = float(abs(influences.returns).max(initial=0)) or 1.0
        self.second, self.third, self.fourth = np.zeros((3, influences.steps.n_states))

    def add(self, influence: Floats) -> None:
        scaled = influence / self.unit
        square = scaled * scaled
        self.second += square
        self.third += square * scaled
        self.fourth += square * square

    def independent(self) -> Floats:
        """About how many groups hold a visit to each state."""
        groups, total = self.influences.n_groups, len(self.influences.log)
        episodes = self.influences.agreement[0]
        return np.maximum(groups * (1 - (1 - episodes / max(total, 1)) ** (total / max(groups, 1))), 2.0)

    def variance(self) -> Floats:
        independent = self.independent()
        return np.asarray(self.second * independent / (independent - 1))

    @np.errstate(all="ignore")
    def interval(self, estimate: Estimate, level: float) -> tuple[Floats, Floats]:
        """Student's interval, corrected for skew by Hall's transformation (1992)."""
        from scipy.special import stdtrit

        episodes, differing = self.influences.agreement
        is_rare = (differing < 2) | ((differing < 5) & (5 * differing < episodes))
        can_tell = (
            (episodes >= FEWEST_EPISODES)
            & ~is_rare
            & (estimate.extrapolated <= MAX_EXTRAPOLATED)
            & (self.second > 1e-24)
        )
        rows = np.flatnonzero(can_tell)
        second, independent = self.second[rows], self.independent()[rows]
        # A variance that a few episodes dominate is itself uncertain (Satterthwaite).
        freedom = np.clip(
            2 / np.maximum(self.fourth[rows] / second**2 - 1 / independent, 1e-9), 2, np.maximum(independent - 1, 2)
        )
        degrees, place = np.unique(np.round(freedom, 1), return_inverse=True)
        quantile = stdtrit(degrees, (1 + level) / 2)[place]
        # Beyond this skew the transformation would fold over.
        skew = np.clip(self.third[rows] / second**1.5, -0.6 / quantile, 0.6 / quantile)
        error = self.unit * np.sqrt(self.variance()[rows])
        bounds = np.full((2, len(episodes)), np.nan)
        for bound, t in zip(bounds, (quantile, -quantile), strict=True):
            root = np.cbrt(1 + skew * (t - skew / 6))
            bound[rows] = estimate.values[rows] - error * 3 * (t - skew / 6) / (root * root + root + 1)
        return bounds[0], bounds[1]


def interval(
    log: Episodes,
    estimate: Estimate,
    level: float = 0.95,
    *,
    backend: BackendName = "native",
    threads: int | None = None,
) -> tuple[Floats, Floats]:
    """Confidence limits (low, high) for an estimate by `direct_utility` or `adp` from the same log.

    Episodes, not visits, are taken as independent. The limits are NaN for a state seen in fewer than 10 episodes,
    one whose episodes hardly ever differ, or one whose extrapolated share is above 0.01.
    """
    log = _in_memory(log, "interval")
    if checks.instance("estimate", estimate, Result, "a result").method not in ("direct_utility", "adp"):
        raise ValueError(f"interval is for direct_utility and adp, not for {estimate.method}")
    if not 0 < checks.number("level", level) < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.95, not {level!r}")
    influences = Influences(log, estimate.gamma, select(backend, threads))
    if estimate.states != influences.census.states or not np.array_equal(estimate.visits, influences.census.visits):
        raise ValueError("the estimate was not made from this log")
    is_adp, moments = estimate.method == "adp", Moments(influences)
    for on_direct, on_adp in influences.each_group(None if is_adp else estimate, is_adp):
        moments.add(on_adp if is_adp else on_direct)
    return moments.interval(estimate, level)


def _disagree(direct: Estimate, adp: Estimate, gap: Moments, of_adp: Moments) -> Flags:
    """Student's test of the difference, with Bonferroni's allowance for the number of states."""
    from scipy.special import stdtr

    episodes = gap.influences.agreement[0]
    difference = abs(direct.values - adp.values) / gap.unit
    is_tested = (episodes >= FEWEST_EPISODES) & ~np.isnan(difference)
    # A state's own episodes may have missed a rare outcome that the model knows of, so take the model's word too.
    # Repeat visits share the end of their return, which counts for up to twice the variance of one.
    repeats = 2 - episodes / np.maximum(direct.visits, 1)
    by_model = gap.influences.markov_variance() / gap.unit**2 * repeats / np.maximum(episodes, 1) - of_adp.variance()
    rounding = 1e-7 + (adp.error_bound or 0.0) / gap.unit
    error = np.sqrt(np.maximum(gap.variance(), by_model)) + rounding
    chance = 2 * stdtr(gap.independent() - 1, -difference / error)
    return np.asarray(is_tested & (chance * is_tested.sum() < FALSE_ALARM_RATE))


def compare(
    log: Episodes, *, gamma: float = 1.0, backend: BackendName = "native", threads: int | None = None
) -> pl.DataFrame:
    """A row for each state, with its direct and ADP estimates and their 95% intervals.

    `disagree` marks states where the two differ by more than chance: the state does not hold all that matters,
    so ADP's value is off and the direct one is the one to use.
    """
    chosen, gamma = select(backend, threads), checks.fraction("gamma", gamma)
    influences = Influences(_in_memory(log, "compare"), gamma, chosen)
    fit, visits = influences.fit, influences.census.visits
    adp = fit.estimate(visits)
    direct = mean_returns(log, None if influences.census.all_finished else fit, gamma, False, chosen)
    of_direct, of_adp, gap = Moments(influences), Moments(influences), Moments(influences)
    for on_direct, on_adp in influences.each_group(direct, True):
        of_direct.add(on_direct)
        of_adp.add(on_adp)
        gap.add(on_direct - on_adp)
    columns = {"visits": visits, "episodes": influences.agreement[0]}
    for name, estimate, moments in (("direct", direct, of_direct), ("adp", adp, of_adp)):
        columns |= dict(
            zip(
                (name, f"{name}_low", f"{name}_high"), (estimate.values, *moments.interval(estimate, 0.95)), strict=True
            )
        )
    columns |= {"extrapolated": adp.extrapolated, "disagree": _disagree(direct, adp, gap, of_adp)}
    return frame_of(label_columns("state", adp.states, taken=[*columns, "td"]), columns)


def td_errors(
    log: Episodes, estimate: Result, *, backend: BackendName = "native", threads: int | None = None
) -> Floats:
    """r + gamma V(s') - V(s) for each row, in source order: what the step added.

    It is NaN where a value or the next state is unknown, and for rows that `stop_at` ignored.
    """
    select(backend, threads)
    steps, recording = _in_memory(log, "td_errors")._steps, log._recording
    checks.instance("estimate", estimate, Result, "a result")
    values = np.append(estimate.values, np.nan)[estimate.states.find_all(log._labels())]
    here = values[steps.state]
    ahead = np.roll(here, -1)
    ahead[steps.offsets[1:] - 1] = np.append(values, [np.nan, 0.0])[np.maximum(steps.last, -1)]
    with np.errstate(invalid="ignore"):
        ahead *= estimate.gamma
        ahead += steps.reward
        ahead -= here
    if recording.rows is None:
        return ahead
    errors = np.full(recording.n_rows or len(ahead), np.nan)
    errors[recording.rows] = ahead
    return errors
