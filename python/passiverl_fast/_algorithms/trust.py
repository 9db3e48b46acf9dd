"""How far an estimate can be trusted."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .._data.episodes import Episodes, in_memory
from .._data.results import Estimate, Result
from .._foundations import checks
from .._foundations.columns import frame_of, label_columns
from .._kernels import BackendName, select
from .._kernels.arrays import Array, Flags, Floats
from .direct import mean_returns
from .influence import Evidence, OnAdp, OnDirect

if TYPE_CHECKING:
    import polars as pl

FEWEST_EPISODES = 10
FEWEST_DIFFERING, RARE_SHARE = 5, 0.1
MAX_EXTRAPOLATED = 0.01
FALSE_ALARM_RATE = 0.005
ROUNDING = 2e-16


class Scatter:
    """Sums of the second, third and fourth powers of the groups' influences on each state's estimate."""

    def __init__(self, evidence: Evidence, n_groups: int) -> None:
        self.evidence, self._powers = evidence, np.zeros((3, evidence.steps.n_states))
        total = max(len(evidence.log), 1)
        visiting = n_groups * (1 - (1 - evidence.episodes / total) ** (total / max(n_groups, 1)))
        self.independent: Floats = np.maximum(visiting, 2.0)  # about how many groups visit each state

    @classmethod
    def over_episodes(cls, on_direct: OnDirect) -> Scatter:
        scatter, (state, influence) = cls(on_direct.evidence, len(on_direct.evidence.log)), on_direct.of_each_episode()
        power = influence.copy()
        for total in scatter._powers:
            power *= influence
            total += np.bincount(state, power, len(total))
        return scatter

    def add(self, block: Floats) -> None:
        square = block * block
        for total, factors in zip(self._powers, ((block, block), (square, block), (square, square)), strict=True):
            total += np.einsum("ij,ij->i", *factors)

    def variance(self) -> Floats:
        return np.asarray(self._powers[0] * self.independent / (self.independent - 1))

    def _can_tell(self, estimate: Estimate) -> Flags:
        episodes, differing = self.evidence.episodes, self.evidence.differing
        is_rare = (differing < 2) | ((differing < FEWEST_DIFFERING) & (differing < RARE_SHARE * episodes))
        is_grounded = (episodes >= FEWEST_EPISODES) & (estimate.extrapolated <= MAX_EXTRAPOLATED)
        return np.asarray(is_grounded & ~is_rare & (self._powers[0] > ROUNDING**2))

    def _unseen_variance(self, estimate: Estimate, markov_variance: Floats) -> Floats:
        """A state's own returns may lack a rare outcome that others led to, and then scatter less than the model's.

        The model may be wrong, so it adds at most half of what an episode with the log's most extreme return would.
        """
        evidence, episodes = self.evidence, np.maximum(self.evidence.episodes, 1)
        furthest = np.maximum(evidence.highest - estimate.values, estimate.values - evidence.lowest) / evidence.unit
        return np.clip(markov_variance / episodes - self.variance(), 0, (furthest / episodes) ** 2 / 2)

    def interval(self, estimate: Estimate, level: float, on_adp: OnAdp) -> tuple[Floats, Floats]:
        """Student's interval, corrected for skew by Hall's transformation."""
        from scipy.special import stdtrit

        rows = np.flatnonzero(self._can_tell(estimate))
        (second, third, fourth), independent = self._powers[:, rows], self.independent[rows]
        # A variance that a few episodes dominate is itself uncertain. This is twice Satterthwaite's degrees of
        # freedom, because the correction for skew already allows for much of that.
        freedom = np.clip(4 / np.maximum(fourth / second**2 - 1 / independent, 1e-9), 1, independent - 1)
        degrees, place = np.unique(np.round(freedom, 1), return_inverse=True)
        quantile = stdtrit(degrees, (1 + level) / 2)[place]
        # With more skew, the transformation would come close to folding over.
        skew = np.clip(third / second**1.5, -0.5 / quantile, 0.5 / quantile)
        variance = self.variance()
        if estimate.method != "adp":
            variance += self._unseen_variance(estimate, on_adp.markov_variance)
        error = self.evidence.unit * np.sqrt(variance[rows])
        bounds = np.full((2, len(estimate.values)), np.nan)
        for bound, t in zip(bounds, (quantile, -quantile), strict=True):
            root = np.cbrt(1 + skew * (t - skew / 6))
            bound[rows] = estimate.values[rows] - error * 3 * (t - skew / 6) / (root * root + root + 1)
        return bounds[0], bounds[1]


def _scatters(on_adp: OnAdp, on_direct: OnDirect | None) -> tuple[Scatter, Scatter, Scatter]:
    """Of ADP's estimate and, with `on_direct`, of the direct one and of the gap between them."""
    evidence = on_adp.evidence
    of_adp, of_direct, of_gap = (Scatter(evidence, evidence.n_groups) for _ in range(3))
    for block in evidence.blocks():
        of_adp.add(adp_moved := on_adp.of(block))
        if on_direct is not None:
            of_direct.add(direct_moved := on_direct.of(block, adp_moved, on_adp.on_handover))
            of_gap.add(direct_moved - adp_moved)
    return of_adp, of_direct, of_gap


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
    log = in_memory(log, "interval")
    if checks.instance("estimate", estimate, Result, "a result").method not in ("direct_utility", "adp"):
        raise ValueError(f"interval is for direct_utility and adp, not for {estimate.method}")
    if not 0 < checks.number("level", level) < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.95, not {level!r}")
    chosen = select(backend, threads)
    census = log._census(chosen)
    if estimate.states != census.states or not np.array_equal(estimate.visits, census.visits):
        raise ValueError("the estimate was not made from this log")
    on_adp = OnAdp(evidence := Evidence(log, estimate.gamma, chosen))
    if estimate.method == "adp":
        scatter = _scatters(on_adp, None)[0]
    elif census.all_finished:
        scatter = Scatter.over_episodes(OnDirect(evidence, estimate))
    else:
        scatter = _scatters(on_adp, OnDirect(evidence, estimate))[1]
    return scatter.interval(estimate, level, on_adp)


def _disagree(direct: Estimate, adp: Estimate, of_gap: Scatter, of_adp: Scatter, markov_variance: Floats) -> Flags:
    """Student's test of the difference, with Bonferroni's allowance for the number of states."""
    from scipy.special import stdtr

    evidence, episodes = of_gap.evidence, of_gap.evidence.episodes
    gap = abs(direct.values - adp.values) / evidence.unit
    rows = np.flatnonzero((episodes >= FEWEST_EPISODES) & ~np.isnan(gap))
    # A state's own episodes may have missed a rare outcome that the model knows of, so take the model's word too.
    # Repeat visits share the end of their return, which counts for up to twice the variance of one.
    repeats = 2 - episodes / np.maximum(direct.visits, 1)
    by_model = markov_variance * repeats / np.maximum(episodes, 1) - of_adp.variance()
    rounding = ROUNDING * (100 + evidence.log.n_steps) + evidence.fit.error_bound / evidence.unit
    error = np.sqrt(np.maximum(of_gap.variance(), by_model)) + rounding
    disagree = np.zeros(len(gap), bool)
    disagree[rows] = 2 * stdtr(of_gap.independent[rows] - 1, -(gap / error)[rows]) * len(rows) < FALSE_ALARM_RATE
    return disagree


def compare(
    log: Episodes, *, gamma: float = 1.0, backend: BackendName = "native", threads: int | None = None
) -> pl.DataFrame:
    """A row for each state, with its direct and ADP estimates and their 95% intervals.

    `disagree` marks states where the two differ by more than chance: the state does not hold all that matters,
    so ADP's value is off and the direct one is the one to use.
    """
    chosen, gamma = select(backend, threads), checks.fraction("gamma", gamma)
    evidence = Evidence(in_memory(log, "compare"), gamma, chosen)
    visits, all_finished = evidence.census.visits, evidence.census.all_finished
    adp = evidence.fit.estimate(visits)
    direct = mean_returns(log, None if all_finished else evidence.fit, gamma, False, chosen)
    on_adp, on_direct = OnAdp(evidence), OnDirect(evidence, direct)
    of_adp, of_direct, of_gap = _scatters(on_adp, on_direct)
    if all_finished:
        of_direct = Scatter.over_episodes(on_direct)
    columns: dict[str, Array] = {"visits": visits, "episodes": evidence.episodes}
    for name, estimate, scatter in (("direct", direct, of_direct), ("adp", adp, of_adp)):
        columns[name] = estimate.values
        columns[f"{name}_low"], columns[f"{name}_high"] = scatter.interval(estimate, 0.95, on_adp)
    columns["extrapolated"] = adp.extrapolated
    columns["disagree"] = _disagree(direct, adp, of_gap, of_adp, on_adp.markov_variance)
    return frame_of(label_columns("state", adp.states, taken=[*columns, "td"]), columns)


def td_errors(
    log: Episodes, estimate: Result, *, backend: BackendName = "native", threads: int | None = None
) -> Floats:
    """r + gamma V(s') - V(s) for each row, in source order: what the step added.

    It is NaN where a value or the next state is unknown, and for rows that `stop_at` ignored.
    """
    select(backend, threads)
    steps, recording = in_memory(log, "td_errors")._steps, log._recording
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
