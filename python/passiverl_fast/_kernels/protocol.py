"""What a backend must offer. The compiled module and the `python` package both do."""

from __future__ import annotations

from typing import Protocol

from .arrays import (
    Array,
    Choices,
    Codes,
    Entries,
    Factorise,
    Features,
    Flags,
    Floats,
    Groups,
    Integers,
    Lags,
    LearnerOptions,
    RenewalEquations,
    Reweighting,
    Simulation,
    Steps,
    StepSize,
    Table,
    TdRule,
    Terms,
)

TableArrays = tuple[Codes, Codes, Codes, Codes, Floats, Floats]

# Why some states' total reward has no limit.
DEFINED, BALANCED_LOOP, BOTH_INFINITIES = range(3)


class Kernels(Protocol):
    def sample(
        self, simulation: Simulation, episodes: int, n_actions: int, step_limit: int, threads: int, /
    ) -> tuple[Integers, Codes, Array, Floats, Codes] | None:
        """The arrays of `Steps`, or None if there would be more than `step_limit` steps."""

    def count(self, steps: Steps, threads: int, /) -> TableArrays:
        """The arrays of a `Table` of counts and mean rewards, with outcomes sorted by next state."""

    def sum_returns(
        self, steps: Steps, stop: Integers, tail: Floats, gamma: float, first_visit: bool, threads: int, /
    ) -> tuple[Floats, Integers, Floats]:
        """Each state's summed rewards-to-go; with `first_visit`, their number; and each episode's whole return.

        Unless they are empty, episode e counts only before step `stop[e]`, and then earns `tail[e]` at once.
        """

    def recurrence(self, rows: Floats, factor: Floats, /) -> Floats:
        """out[i] = rows[i] + factor[i] * out[i - 1]."""

    def merge_counts(
        self,
        state: Codes,
        action: Codes,
        target: Codes,
        weight: Floats,
        reward: Floats,
        n_states: int,
        n_actions: int,
        threads: int,
        /,
    ) -> TableArrays:
        """The same as `count`, from outcomes that were counted before, in any order and with repeats."""

    def returns(
        self, steps: Steps, stop: Integers, tail: Floats, gamma: float, threads: int, /
    ) -> tuple[Floats, float, float]:
        """Each step's reward-to-go, completed as in `sum_returns`, and the lowest and highest."""

    def first_visits(self, steps: Steps, threads: int, /) -> Flags:
        """Whether each step is its episode's first in its state."""

    def horizon_returns(
        self, steps: Steps, horizon: float, gamma: float, at_horizon: Floats, threads: int, /
    ) -> tuple[Floats, Floats]:
        """For each step, the rewards of the rows that begin within the horizon, and the time until the record ends.

        An ending in state s at exactly the horizon is paid too, times `at_horizon[s]`.
        """

    def solve_renewal(self, equations: RenewalEquations, threads: int, /) -> Floats:
        """Each version's values with the whole horizon left."""

    def censoring_weights(self, first: Codes, open_weight: Floats, later: Floats, threads: int, /) -> Floats:
        """The running product of 1 + open / later over each cohort's strata, passing over a `later` of 0."""

    def running_sums(self, first: Codes, rows: Floats, backward: bool, threads: int, /) -> Floats:
        """Along the last axis, the sum over each stratum and the earlier, or the later, ones of its cohort."""

    def td_errors(
        self, steps: Steps, values: Floats, gamma: float, reweighting: Reweighting | None, threads: int, /
    ) -> Floats:
        """r + gamma V(s') - V(s) for each step. `values` has one more entry, for a missing next state."""

    def sum_by_group(self, terms: Terms, groups: Groups, threads: int, /) -> Floats:
        """The sums of the terms, with a row for each group and a column for each bin."""

    def sum_squares(self, terms: Terms, threads: int, /) -> Floats:
        """Each bin's sum of squared terms."""

    def episode_moments(
        self,
        terms: Terms,
        copies: Integers | None,
        weight: Floats | None,
        tolerance: float,
        enough: int,
        threads: int,
        /,
    ) -> tuple[Floats, Integers, Integers, Floats]:
        """By bin: `power_sums` of the episodes' sums; the episodes; and how many of them, up to `enough`,
        begin with another number than the commonest, by Boyer and Moore's vote, and that number. Each episode counts
        `copies` times, and its sum is multiplied by its `weight`.
        """

    def sum_by_lag(
        self,
        steps: Steps,
        lags: Lags,
        gamma: float,
        is_first: Flags,
        copies: Integers | None,
        reach: int,
        threads: int,
        /,
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """In each cell: the weights, the weighted and discounted rewards, and the weights that have just ended.

        Then four sums for each cohort, over first visits: copies, shares, weights `reach` lags on, and their squares.
        """

    def weigh_by_lag(
        self,
        steps: Steps,
        lags: Lags,
        gamma: float,
        per_reward: Floats,
        per_weight: Floats,
        once_ended: Floats,
        threads: int,
        /,
    ) -> Floats:
        """For each visit, what it adds to those three, with a factor for each cell."""

    def power_sums(self, rows: Floats, scale: float, threads: int, /) -> Floats:
        """Three rows: the sums of the second, third and fourth powers of each column, once it is scaled."""

    def sparse_product(self, rows: Floats, entries: Entries, threads: int, /) -> Floats:
        """The dense matrix times the sparse one."""

    def solve_many(self, table: Table, gamma: float, rewards: Floats, threads: int, /) -> Floats:
        """To about three digits, the values for each row of rewards by state, with pairs mixed by their weights."""

    def best_pairs(self, first_pair: Codes, q: Floats, threads: int, /) -> Codes:
        """Each state's first pair of the greatest value, or -1 if all are NaN."""

    def td(
        self, steps: Steps, initial: Floats, visits: Integers, rule: TdRule, passes: int, history: bool, /
    ) -> tuple[Floats, Floats]:
        """The values after learning, from `initial` (zero if empty) and `visits` earlier updates.

        With `history`, also each update's step size, value before, target and value after, in turn.
        """

    def linear_td(self, steps: Steps, features: Features, alpha: float, gamma: float, lam: float, /) -> Floats:
        """The weights after one pass from zero."""

    def q_from_steps(
        self, steps: Steps, first_pair: Codes, alpha: StepSize, gamma: float, passes: int, threads: int, /
    ) -> tuple[Floats, Flags]:
        """Each pair's value, and whether it was tried. A step's pair is `first_pair[state] + action`."""

    def q_by_acting(
        self,
        table: Table,
        start: Table,
        alpha: StepSize,
        gamma: float,
        epsilon: float,
        episodes: int,
        seed: int,
        max_steps: int,
        patience: int,
        threads: int,
        /,
    ) -> tuple[Floats, Integers]:
        """Each pair's value and updates, by epsilon-greedy acting. An episode that outlasts `patience` is an error."""

    def learning_curves(
        self,
        simulation: Simulation,
        learners: list[LearnerOptions],
        truth: Floats,
        scored: Codes,
        gamma: float,
        episodes: int,
        runs: int,
        threads: int,
        /,
    ) -> tuple[Floats, Floats]:
        """Over runs, the RMS error's mean and summed squared deviations, flat by episode and then learner."""

    def solve(
        self,
        table: Table,
        choices: Choices | None,
        gamma: float,
        tol: float | None,
        factorise: Factorise,
        threads: int,
        /,
    ) -> tuple[Floats, Codes, float, int, Codes]:
        """The best values, or those of the choices; the best pairs; the error bound; and why which are undefined."""

    def sweep(
        self, table: Table, choices: Choices | None, gamma: float, start: Floats | None, sweeps: int, threads: int, /
    ) -> tuple[Floats, Floats, Codes]:
        """The values after that many sweeps from `start` or zero, those a sweep earlier, and the last best pairs."""

    def end_components(self, table: Table, allowed: Flags, threads: int, /) -> tuple[Flags, Codes]:
        """The allowed pairs by which a policy can circle for ever, and for each state one that stands for its loop."""

    def can_end(self, table: Table, choices: Choices | None, threads: int, /) -> Flags:
        """Which states have a way to an ending step."""

    def reachable(self, table: Table, choices: Choices | None, start: Codes, threads: int, /) -> Flags:
        """Which states can be visited from `start`."""
